"""What an NLI model makes of two texts: whether each follows from the other, or contradicts it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from torch import Tensor

from rlstyle.config import Relation
from rlstyle.errors import UserError
from rlstyle.rewards.cross_encoder import CrossEncoder
from rlstyle.rewards.panel import Rollouts
from rlstyle.words import normalise

Verdict = Literal["entailment", "contradiction"]

WANTED: dict[Relation, Verdict] = {"same": "entailment", "opposite": "contradiction"}
# Untempered, nearly any changed word is a sure contradiction, and an antonym earns no more than that.
TEMPERATURE = 4


class Nli:
    def __init__(self, name: str | Path, is_quick: bool = False) -> None:
        self.encoder = CrossEncoder(str(name))
        if is_quick:
            self.encoder.quicken()
        self.labels = {label.lower(): index for index, label in self.encoder.model.config.id2label.items()}
        if "entailment" not in self.labels:
            raise UserError(f"{name} is not an NLI model: it has no label 'entailment'")
        self.name = name

    def chances(
        self, verdict: Verdict, firsts: Sequence[str], seconds: Sequence[str], temperature: float = 1
    ) -> Tensor:
        """The verdict's probability for each pair as given and swapped: [2, pairs]."""
        if verdict not in self.labels:
            raise UserError(f"{self.name} has no label {verdict!r}; name another model, or set rewards.meaning=null")
        return (self.encoder.both_ways(firsts, seconds) / temperature).softmax(2)[:, :, self.labels[verdict]]

    def mutual_entailment(self, firsts: Sequence[str], seconds: Sequence[str]) -> list[float]:
        """It stands in for MIS, and is never reported as MIS."""
        return self.chances("entailment", firsts, seconds).prod(0).tolist()

    def contradict(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        firsts, seconds = ([normalise(text) for text in texts] for texts in zip(*pairs, strict=True))
        return (self.chances("contradiction", firsts, seconds).mean(0) > 0.5).tolist()


class MeaningReward:
    """A rewrite must say the same as its reference or its source or, where styles differ in that, the opposite."""

    def __init__(self, name: str | Path, relation: Relation) -> None:
        self.nli, self.verdict = Nli(name, is_quick=True), WANTED[relation]

    def __call__(self, rollouts: Rollouts) -> list[float]:
        anchors, outputs = ([normalise(text) for text in texts] for texts in (rollouts.anchors, rollouts.outputs))
        verdict: Verdict = "entailment" if rollouts.is_referenced else self.verdict
        return self.nli.chances(verdict, anchors, outputs, TEMPERATURE).prod(0).sqrt().tolist()
