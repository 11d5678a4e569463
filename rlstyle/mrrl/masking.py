"""Entropy-guided masking: hide words until the classifier can no longer tell the style."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile

from rlstyle.rewards.lexicon import UNKNOWN, WordList
from rlstyle.words import WORD, words

COMMONEST, LONGEST_OPENING = 70, 4  # Words.

# For rows of word ids, the probability of the sentences' own style.
Confidence = Callable[[list[list[int]]], list[float]]


def style_entropy(probability: float) -> float:
    """In bits, from 0 to 1."""
    return -sum(p * math.log2(p) for p in (probability, 1 - probability) if p > 0)


def choose_masks(
    rows: Sequence[list[int]], tags: Sequence[list[bool]], confidence: Confidence, threshold: float, rate: float
) -> list[set[int]]:
    """The places to mask in each row, never more than `rate` of its words.

    Tagged words go first. Then goes, one at a time, the word that tells most, until the entropy reaches `threshold`
    or the classifier changes its mind.
    """
    masks: list[set[int]] = [set() for _ in rows]

    def hidden(row: int, places: Collection[int]) -> list[int]:
        return [UNKNOWN if place in places else word for place, word in enumerate(rows[row])]

    def options(row: int, probability: float) -> list[int]:
        free = [place for place in range(len(rows[row])) if place not in masks[row]]
        if len(masks[row]) + 1 > rate * len(rows[row]):
            return []
        still_plain = probability > 0.5 and style_entropy(probability) < threshold
        return [place for place in free if tags[row][place]] or (free if still_plain else [])

    open_rows = dict(enumerate(confidence(list(rows))))
    while trials := [(row, place) for row, probability in open_rows.items() for place in options(row, probability)]:
        results = confidence([hidden(row, masks[row] | {place}) for row, place in trials])
        open_rows = {}
        for probability, (row, place) in sorted(zip(results, trials, strict=True)):
            if row not in open_rows:
                open_rows[row] = probability
                masks[row].add(place)
    return masks


def pieces(text: str, masked: Collection[int]) -> list[str]:
    """The text around the masked words. Neighbouring masks become one, which may be filled at any length."""
    parts, start = [], 0
    for place, word in enumerate(WORD.finditer(text)):
        if place in masked:
            if place - 1 not in masked:
                parts.append(text[start : word.start()])
            start = word.end()
    return [*parts, text[start:]]


def openings(text: str, lexicon: WordList) -> list[list[int]]:
    """The places of the very common words that open each sentence, such as "Could you please" or "Why did you"."""
    row = words(text)
    frames = [word[-1].isalpha() and lexicon.index.get(word, COMMONEST) < COMMONEST for word in row]
    starts = [0, *(place + 1 for place, word in enumerate(row) if word[0] in ".!?")]
    found = [list(takewhile(frames.__getitem__, range(start, len(row))[:LONGEST_OPENING])) for start in starts]
    return list(filter(None, found))
