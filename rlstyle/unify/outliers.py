"""Which sentences are odd, given each one's calibrated log-odds of style 1.

The document's share of each style is unknown, and is inferred with them. So a long, consistent document needs strong
evidence against a sentence, and one with several odd sentences needs less.
"""

from collections.abc import Sequence
from random import Random

import numpy as np

MINORITIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4)
SHARES = np.array([*MINORITIES, 0.5, *(1 - share for share in reversed(MINORITIES))])  # Of style 1, equally likely.
CLEAR = 0.35  # A majority is clear if the minority is probably under this share.
SENTENCES, DOCUMENTS = 10, 500  # The paper's test.
LEFT_ALONE = 0.85  # Of consistent dev documents.
LEAST_ALARM = 0.3  # Where dev text is faultless, its quantile would be near 0.
FURTHER = 0.8  # What any but the oddest sentence needs, since a real one casts doubt on all the rest.

Rows = list[tuple[int, int]]  # Each sentence's style, and its row in that style's pile.
Document = tuple[Rows, int | None]  # And the odd one's place.


def oddness(log_odds: Sequence[float]) -> tuple[int | None, np.ndarray]:
    """The majority's style, and each sentence's probability of being in the other. None and zeros if it is unclear."""
    firsts, seconds = np.log1p(-SHARES)[:, None], np.log(SHARES)[:, None] + np.array(log_odds)
    either = np.logaddexp(firsts, seconds)
    beliefs = np.exp(either.sum(1) - np.logaddexp.reduce(either.sum(1)))
    chances = beliefs @ np.exp(seconds - either)
    if beliefs[SHARES < CLEAR].sum() > 0.5:
        return 0, chances
    return (1, 1 - chances) if beliefs[SHARES > 1 - CLEAR].sum() > 0.5 else (None, 0 * chances)


def flagged(scores: np.ndarray, alarm: float) -> np.ndarray:
    return (scores > alarm) & (scores >= min(FURTHER, scores.max(initial=0)))


def alarm_for(log_odds: Sequence[Sequence[list[float]]]) -> float:
    """The oddness that most consistent documents stay under, given the passages of each style's dev lines."""
    tests = documents(list(map(len, log_odds)), False)
    peaks = [oddness([x for style, row in rows for x in log_odds[style][row]])[1].max(initial=0) for rows, _ in tests]
    return max(LEAST_ALARM, float(np.quantile(peaks, LEFT_ALONE)))


def documents(sizes: Sequence[int], has_odd_one: bool) -> list[Document]:
    """Random ones, half in each style, from piles of these sizes. Small piles give fewer."""
    random, found = Random(has_odd_one), list[Document]()
    for number in range(min(DOCUMENTS, sum(sizes))):
        style, odd = number % 2, random.randrange(SENTENCES) if has_odd_one else None
        pile = list(range(sizes[style]))
        rows = [(style, row) for row in random.sample(pile * (1 + (SENTENCES - 1) // len(pile)), SENTENCES)]
        if odd is not None:
            rows[odd] = 1 - style, random.randrange(sizes[1 - style])
        found.append((rows, odd))
    return found
