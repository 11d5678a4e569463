"""The content reward: an edit distance in which changing style words is cheap and changing anything else is dear."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from rlstyle.rewards.lexicon import PAD, UNKNOWN, Lexicon, padded
from rlstyle.rewards.panel import Rollouts
from rlstyle.words import words

DELETION_RELIEF = 0.5  # Taken off the cost of deleting a word that marks the source style.
INSERTION_RELIEF = 0.3  # Smaller, or stuffing with target-style words would pay.
KINSHIP_RELIEF = 0.8  # Antonyms lie close in embedding space, so "slow" becomes "fast" sooner than "delicious".
KIN_COSINE = 0.6
SUBSTITUTION_SHARE = 0.75  # Of a deletion plus an insertion.
REPEAT_COST = 3.0  # For a new word used twice, or "fresh and tasty" becomes "bad and bad".
FIGURE_COST = 3.0  # For losing or inventing a number or a placeholder, whichever style it leans to.
FIGURE = re.compile(r"[\d_]")
SHARPNESS, LENGTH_OFFSET = 2.5, 3
BATCH = 256


class ContentReward:
    def __init__(self, lexicon_folder: Path) -> None:
        self.lexicon = Lexicon.load(lexicon_folder)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        parts = [slice(start, start + BATCH) for start in range(0, len(rollouts.outputs), BATCH)]
        scores = [self._score(rollouts.anchors[part], rollouts.outputs[part], rollouts.target) for part in parts]
        return torch.cat(scores).tolist()

    def _score(self, sources: Sequence[str], outputs: list[str], target: int) -> Tensor:
        # Words outside the lexicon are numbered past its end, so that two of them match only if they are the same.
        lexicon, size = self.lexicon, len(self.lexicon)
        strangers: dict[str, int] = {}

        def number(word: str) -> int:
            return lexicon.index.get(word) or size + strangers.setdefault(word, len(strangers))

        old, new = (padded([[number(word) for word in words(t)] for t in texts]) for texts in (sources, outputs))
        same = old[:, :, None] == new[:, None]
        twins = (new[:, :, None] == new[:, None]).tril(-1).any(2)
        repeats = (twins & ~same.any(1) & (new != PAD)).sum(1)
        old, new = old.masked_fill(old >= size, UNKNOWN), new.masked_fill(new >= size, UNKNOWN)

        delete = (1 - DELETION_RELIEF * lexicon.marking(1 - target)[old]) * (old != PAD)
        insert = (1 - INSERTION_RELIEF * lexicon.marking(target)[new]) * (new != PAD)
        kinship = (F.embedding(old, lexicon.vectors) @ F.embedding(new, lexicon.vectors).mT / KIN_COSINE).clamp(0, 1)
        substitute = (delete[:, :, None] + insert[:, None]) * SUBSTITUTION_SHARE * (1 - KINSHIP_RELIEF * kinship)
        substitute = substitute.masked_fill((old == PAD)[:, :, None] | (new == PAD)[:, None], torch.inf)
        distance = edit_distance(delete, insert, substitute.masked_fill(same, 0)) + REPEAT_COST * repeats
        distance += FIGURE_COST * torch.tensor(list(map(_changed_figures, sources, outputs, strict=True)))
        return (-SHARPNESS * distance / ((old != PAD).sum(1) + LENGTH_OFFSET)).exp() * (new != PAD).any(1)


def _changed_figures(source: str, output: str) -> int:
    old, new = (Counter(filter(FIGURE.search, words(text))) for text in (source, output))
    return max((old - new).total(), (new - old).total())


def edit_distance(delete: Tensor, insert: Tensor, substitute: Tensor) -> Tensor:
    """The cheapest edit for each of a batch, from the costs [B, old], [B, new] and [B, old, new]."""
    inserted = F.pad(insert.cumsum(1), (1, 0))
    costs = inserted
    for word in range(delete.shape[1]):
        replaced = F.pad(costs[:, :-1] + substitute[:, word], (1, 0), value=torch.inf)
        costs = torch.minimum(costs + delete[:, word, None], replaced)
        costs = (costs - inserted).cummin(1).values + inserted  # Any run of insertions, at once.
    return costs[:, -1]
