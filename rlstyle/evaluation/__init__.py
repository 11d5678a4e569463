"""Scoring rewrites with judges that take no part in training."""
