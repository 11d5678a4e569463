"""Frozen scorers. Each takes a batch of rollouts and gives one number for each."""
