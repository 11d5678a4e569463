"""The residue reward: no clause may stay in the source style, however well the rest hides it."""

import re
from itertools import islice
from pathlib import Path

from rlstyle.rewards.panel import Rollouts
from rlstyle.rewards.textcnn import StyleClassifier

CLAUSE_BREAK = re.compile(r"[,;:&、。]\s*|\.{2,}|[.!?]\s|\s(?:and|but|-)\s", re.IGNORECASE)
NEUTRAL = 0.5
FLOOR = 0.3  # Some clauses lean to a style and cannot be helped; what else is done to their sentence still counts.


class ResidueReward:
    def __init__(self, lexicon_folder: Path, classifier_folder: Path) -> None:
        self.classifier = StyleClassifier(lexicon_folder, classifier_folder)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        groups = [[part for part in CLAUSE_BREAK.split(y) if re.search(r"\w", part)] or [y] for y in rollouts.outputs]
        chances = iter(self.classifier.of_texts([part for group in groups for part in group], rollouts.target))
        return [FLOOR + (1 - FLOOR) * min(1, min(islice(chances, len(group))) / NEUTRAL) for group in groups]
