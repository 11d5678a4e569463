"""Telling a policy how many steps along the scale to go. Without a cue, it goes as far as it can."""

from collections.abc import Sequence
from random import Random

from rlstyle.graded.grader import Grader
from rlstyle.text.edits import partly_edited

STEPS = (1, 2, 3)
CUED = 0.4  # The share of training that has a cue.


def cued(text: str, steps: int) -> str:
    return f"{steps} | {text}" if steps else text


def cued_pairs(pairs: Sequence[tuple[str, str]], target: int, grader: Grader, random: Random) -> list[tuple[str, str]]:
    """Rewrites and parts of them, each under the cue that it turns out to meet."""
    tries = [(x, random.choice([y, *partly_edited(x, y)])) for x, y in pairs]
    before, after = (grader([pair[side] for pair in tries]) for side in (0, 1))
    step = grader.scale.sign(target) * grader.scale.step
    gone = [round((new - old) / step) for old, new in zip(before, after, strict=True)]
    return [(cued(x, steps), y) for (x, y), steps in zip(tries, gone, strict=True) if steps in STEPS]
