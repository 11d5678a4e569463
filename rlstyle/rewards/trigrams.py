"""Naturalness in any language, with no pretrained model: runs of three words that the training text never has."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from zlib import crc32

import numpy as np
from safetensors.numpy import load_file, save_file

from rlstyle.rewards.panel import Rollouts
from rlstyle.words import WORD

HASHES = "trigrams.safetensors"
PRIME = 16_777_619
PENALTY = 0.6  # The reward's factor for each unseen trigram that a rewrite adds.


class Trigrams:
    def __init__(self, folder: Path) -> None:
        self.seen = load_file(folder / HASHES)["seen"]

    def unseen(self, texts: Sequence[str]) -> np.ndarray:
        hashes, owners = _hashes(texts)
        return np.bincount(owners, self.seen.take(self.seen.searchsorted(hashes), mode="clip") != hashes, len(texts))

    def __call__(self, rollouts: Rollouts) -> list[float]:
        added = (self.unseen(rollouts.outputs) - self.unseen(rollouts.sources)).clip(min=0)
        return (PENALTY**added * np.array([bool(text) for text in rollouts.outputs])).tolist()


def count_trigrams(folder: Path, texts: Sequence[str]) -> dict[str, int]:
    seen = np.unique(_hashes(texts)[0])
    save_file({"seen": seen}, folder / HASHES)
    return {"trigrams": len(seen)}


def _hashes(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """That of each word with its neighbours, and the number of its text."""
    flat = np.array([0, *(each for text in texts for each in (*map(_hash, WORD.findall(text)), 0))], np.uint32)
    is_word = flat[1:-1] != 0
    return ((flat[:-2] * PRIME + flat[1:-1]) * PRIME + flat[2:])[is_word], np.cumsum(~is_word)[is_word]


@lru_cache(100_000)
def _hash(word: str) -> int:
    return crc32(word.lower().encode()) or 1
