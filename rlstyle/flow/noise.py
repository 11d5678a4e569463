"""Corrupting text as another writer might have put it: with a kindred token, or with a comma more or less.

The decoder learns to undo just such changes by the sentence's bag, so they are what an edit of the vector can make.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array, sparray
from sklearn.preprocessing import normalize

from rlstyle.flow.pieces import BLANK, START

SWAPPED_TOKENS, KIN = 3000, 8  # The commonest, and how many each may be swapped for.
SPELLING = 0.35  # Its share of the likeness of two tokens. The rest is that of their neighbours.
UNLIKE, ALIKE = 0.3, 0.7  # Between these likenesses, a swap goes from never to the full rate.


@dataclass(frozen=True)
class Noise:
    kin: np.ndarray  # [tokens, KIN]
    chances: np.ndarray  # Of each swap, at rate 1.
    pauses: np.ndarray

    @staticmethod
    def of(tokens: np.ndarray, spellings: sparray, pauses: np.ndarray) -> Noise:
        """From rows laid end to end, and each token's counts of character n-grams."""
        size = spellings.shape[0]
        counts = np.bincount(tokens, minlength=size)
        counts[[START, *pauses]] = 0
        common = np.argsort(-counts, kind="stable")[: min(SWAPPED_TOKENS, np.count_nonzero(counts))]
        pairs = csr_array((np.ones(len(tokens), np.float32), (tokens, np.roll(tokens, -1))), (size, size)).sqrt()
        before, after, spelt = (normalize(csr_array(each)[common]) for each in (pairs.T, pairs, spellings))
        # The geometric mean, so that a token fits on both sides.
        likeness = (1 - SPELLING) * np.sqrt((before @ before.T).toarray() * (after @ after.T).toarray())
        likeness += SPELLING * (spelt @ spelt.T).toarray()
        np.fill_diagonal(likeness, 0)
        nearest = np.argsort(-likeness, axis=1)[:, :KIN]
        fits = ((np.take_along_axis(likeness, nearest, 1) - UNLIKE) / (ALIKE - UNLIKE)).clip(0, 1) ** 2
        kin, chances = np.zeros((size, nearest.shape[1]), tokens.dtype), np.zeros((size, nearest.shape[1]))
        kin[common], chances[common] = common[nearest], fits / fits.sum(1, keepdims=True).clip(min=1)
        return Noise(kin, chances, pauses)

    def corrupt(self, tokens: np.ndarray, rate: float, chance: Generator) -> np.ndarray:
        """[places, 3]: the token shown, the one that belongs there, and a pause that is missing after it."""
        rates = rate * 2 * chance.random(len(tokens))[(tokens == START).cumsum() - 1]  # One for each sentence.
        is_drawn = chance.random((len(tokens), 1)) < rates[:, None] * self.chances.cumsum(1)[tokens]
        shown = np.where(is_drawn[:, -1], self.kin[tokens, is_drawn.argmax(1)], tokens)

        is_pause, before = np.isin(tokens, self.pauses), np.roll(tokens, 1)
        is_hit = chance.random(len(tokens)) < rates
        is_deleted = is_hit & is_pause & ~np.roll(is_pause, 1)
        table = np.stack([shown, tokens, np.roll(np.where(is_deleted, tokens, BLANK), -1)], 1)[~is_deleted]
        donors = _another_with_the_same(before, chance)  # So a pause goes where one often does.
        is_inserted = is_hit & ~is_pause & is_pause[donors] & (tokens != START)
        extra = np.zeros((is_inserted.sum(), 3), dtype=tokens.dtype)
        extra[:, 0] = tokens[donors[is_inserted]]
        return np.insert(table, np.flatnonzero(is_inserted[~is_deleted]), extra, axis=0)


def _another_with_the_same(keys: np.ndarray, chance: Generator) -> np.ndarray:
    """For each place, a random one that has its key, which may be itself."""
    order, sizes = keys.argsort(kind="stable"), np.bincount(keys)
    return order[(sizes.cumsum() - sizes)[keys] + chance.integers(sizes[keys])]
