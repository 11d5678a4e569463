"""Reading training text, in the forms that people keep it in."""
