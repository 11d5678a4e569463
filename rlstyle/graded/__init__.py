"""Style as a degree: crowd ratings, and the sheets that collect them."""
