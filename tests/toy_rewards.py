"""Rewards as a user would write them."""

import math
import os


def brief(completions, **_):
    return [float(1 <= len(text.split()) <= 4) for text in completions]


def broken(completions, **_):
    return [math.nan] * len(completions)


def fatal(**_):
    os._exit(1)
