"""Search spaces, and the folder that a sweep fills. `actors.sweep` runs the trials."""
