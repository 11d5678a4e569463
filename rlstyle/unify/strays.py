"""A sentence that stands alone in a way that no classifier was taught: by a marked word, or by its capital."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlstyle.text.habits import Habits
from rlstyle.text.passage import Passage
from rlstyle.unify.outliers import documents
from rlstyle.words import words

LEAST_SENTENCES = 8  # Among fewer, standing alone is too likely by chance.
LEFT_ALONE = 0.97
LEAST_ALARM = 0.5


@dataclass(frozen=True)
class Stray:
    row: int
    score: float
    rewrite: str | None = None  # Where no model is needed for it.


def find_stray(passages: Sequence[Passage], habits: Habits) -> Stray | None:
    if len(passages) < LEAST_SENTENCES:
        return None
    marks = [mark(passage.shown, habits.marked) for passage in passages]
    if (lead := _lead(marks)) > habits.marked_alarm:
        return Stray(marks.index(max(marks)), lead / (lead + habits.marked_alarm))
    # Only this way round: careful text has stray lower-case openings too often.
    capitals = [row for row, passage in enumerate(passages) if passage.source[0].isupper()]
    in_lower_case = sum(passage.source[0].islower() for passage in passages)
    if len(capitals) == 1 and in_lower_case >= LEAST_SENTENCES - 1:
        first, source = passages[capitals[0]].words[0], passages[capitals[0]].source
        if first.group is None:
            return Stray(capitals[0], 1 - 1 / len(passages), first.text.lower() + source[len(first.text) :])
    return None


def mark(text: str, marked: dict[str, float]) -> float:
    return max((marked.get(word, 0.0) for word in words(text)), default=0.0)


def stray_alarm(piles: Sequence[Sequence[str]], marked: dict[str, float]) -> float:
    """The lead that nearly all consistent documents stay under, given each style's sentences."""
    tests = documents(list(map(len, piles)), False)
    leads = [_lead([mark(piles[style][row], marked) for style, row in rows]) for rows, _ in tests]
    return max(LEAST_ALARM, float(np.quantile(leads, LEFT_ALONE)))


def _lead(marks: Sequence[float]) -> float:
    """Of the most marked sentence over the next. Where two are marked, such words are the document's way."""
    second, first = sorted(marks)[-2:]
    return first - second
