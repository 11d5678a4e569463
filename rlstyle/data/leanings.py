"""How much likelier each word is in one style than in the other."""

from collections import Counter

import numpy as np
from scipy.special import betaln

from rlstyle.words import words

MAX_WORDS = 30_000
SMOOTHINGS = [1, 1.5, 2, 3, 5, 8, 12, 20]


def word_leanings(train: list[list[str]]) -> dict[str, float]:
    """The log of each word's smoothed frequency in style 1 over that in style 0, the commonest word first."""
    counts = [Counter(word for line in lines for word in dict.fromkeys(words(line))) for lines in train]
    known = [word for word, count in (counts[0] + counts[1]).most_common(MAX_WORDS) if count > 1]
    # Both styles are scaled to one size, so that smoothing favours neither.
    size = min(map(len, train))
    first, second = (np.array([counts[s][word] for word in known]) * size / len(train[s]) for s in (0, 1))
    # The less most words lean, the more evidence one needs: this is the likeliest beta prior.
    smoothing = max(SMOOTHINGS, key=lambda prior: (betaln(first + prior, second + prior) - betaln(prior, prior)).sum())
    return dict(zip(known, np.log((second + smoothing) / (first + smoothing)).tolist(), strict=True))
