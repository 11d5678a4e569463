"""Naturalness in any language, with no pretrained model: runs of three words that the training text never has."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
from safetensors.numpy import load_file, save_file

from rlstyle.rewards.panel import Rollouts
from rlstyle.words import words

HASHES = "trigrams.safetensors"
PENALTY = 0.6  # The reward's factor for each unseen trigram that a rewrite adds.


class Trigrams:
    def __init__(self, folder: Path) -> None:
        self.seen = load_file(folder / HASHES)["seen"]

    def unseen(self, texts: Sequence[str]) -> np.ndarray:
        rows = [_hashes(text) for text in texts]
        hashes = np.array([each for row in rows for each in row], dtype=np.uint32)
        is_new = self.seen.take(self.seen.searchsorted(hashes), mode="clip") != hashes
        return np.bincount(np.arange(len(rows)).repeat(list(map(len, rows))), is_new, len(rows))

    def __call__(self, rollouts: Rollouts) -> list[float]:
        added = (self.unseen(rollouts.outputs) - self.unseen(rollouts.sources)).clip(min=0)
        return (PENALTY**added * np.array([bool(text) for text in rollouts.outputs])).tolist()


def count_trigrams(folder: Path, texts: Iterable[str]) -> dict[str, int]:
    seen = np.unique(np.fromiter((each for text in texts for each in _hashes(text)), np.uint32))
    save_file({"seen": seen}, folder / HASHES)
    return {"trigrams": len(seen)}


def _hashes(text: str) -> list[int]:
    row = ["", *words(text), ""]
    return [crc32(" ".join(row[at : at + 3]).encode()) for at in range(len(row) - 2)]
