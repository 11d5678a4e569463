"""Rewards as a user would write them."""

import math


def avoids_was(completions, **_):
    return [float("was" not in text.split()) for text in completions]


def broken(completions, **_):
    return [math.nan] * len(completions)
