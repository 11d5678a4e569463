"""StyIns (Yi, Liu, Li and Sun, 2020): one generator for every style, which it takes from example sentences."""
