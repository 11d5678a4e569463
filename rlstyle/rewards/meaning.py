"""What an NLI model makes of two texts: whether each follows from the other, or contradicts it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from torch import Tensor

from rlstyle.config import Relation
from rlstyle.errors import UserError
from rlstyle.quicken import quicken
from rlstyle.rewards.cross_encoder import CrossEncoder
from rlstyle.rewards.panel import Rollouts
from rlstyle.words import normalise

Verdict = Literal["entailment", "contradiction"]

WANTED: dict[Relation, Verdict] = {"same": "entailment", "opposite": "contradiction"}
# Untempered, nearly any changed word is a sure contradiction, and an antonym earns no more than that.
TEMPERATURE = 4
DOUBT = 0.1


class Nli:
    def __init__(self, name: str | Path, is_quick: bool = False) -> None:
        self.encoder = CrossEncoder(str(name))
        if is_quick:
            quicken(self.encoder.model.base_model)  # Probabilities move by about 0.003.
        self.labels = {label.lower(): index for index, label in self.encoder.model.config.id2label.items()}
        if "entailment" not in self.labels:
            raise UserError(f"{name} is not an NLI model: it has no label 'entailment'")
        self.name = name

    def chances(
        self, verdict: Verdict, firsts: Sequence[str], seconds: Sequence[str], temperature: float = 1
    ) -> Tensor:
        """The verdict's probability for each pair as given and swapped: [2, pairs]."""
        return (self.encoder.both_ways(firsts, seconds) / temperature).softmax(2)[:, :, self._label(verdict)]

    def mutual_entailment(self, firsts: Sequence[str], seconds: Sequence[str]) -> list[float]:
        """It stands in for MIS, and is never reported as MIS."""
        return self.chances("entailment", firsts, seconds).prod(0).tolist()

    def contradict(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        """By the mean of both orders. The second is read only where the first leaves some doubt."""

        def chances(rows: Sequence[tuple[str, str]]) -> Tensor:
            texts = ([normalise(text) for text in side] for side in zip(*rows, strict=True))
            return self.encoder(*texts).softmax(1)[:, self._label("contradiction")]

        totals = chances(pairs)
        if doubtful := (totals > DOUBT).nonzero()[:, 0].tolist():
            totals[doubtful] += chances([(pairs[row][1], pairs[row][0]) for row in doubtful])
        return (totals > 1).tolist()

    def _label(self, verdict: Verdict) -> int:
        if verdict not in self.labels:
            raise UserError(f"{self.name} has no label {verdict!r}; name another model, or set rewards.meaning=null")
        return self.labels[verdict]


class MeaningReward:
    """A rewrite must say the same as its reference or its source or, where styles differ in that, the opposite."""

    def __init__(self, name: str | Path, relation: Relation) -> None:
        self.nli, self.verdict = Nli(name, is_quick=True), WANTED[relation]

    def __call__(self, rollouts: Rollouts) -> list[float]:
        anchors, outputs = ([normalise(text) for text in texts] for texts in (rollouts.anchors, rollouts.outputs))
        verdict: Verdict = "entailment" if rollouts.is_referenced else self.verdict
        return self.nli.chances(verdict, anchors, outputs, TEMPERATURE).prod(0).sqrt().tolist()
