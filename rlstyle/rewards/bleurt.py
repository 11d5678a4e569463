"""BLEURT, as a filter of pairs and as a metric."""

from collections.abc import Sequence

from rlstyle.errors import UserError
from rlstyle.rewards.cross_encoder import CrossEncoder
from rlstyle.rewards.panel import Rollouts


class Bleurt:
    def __init__(self, name: str) -> None:
        self.encoder = CrossEncoder(name, max_tokens=128)
        if self.encoder.model.config.num_labels != 1:
            raise UserError(f"{name} is not a BLEURT checkpoint: it does not give one score")

    def similarity(self, candidates: Sequence[str], references: Sequence[str]) -> list[float]:
        return self.encoder(references, candidates)[:, 0].tolist()

    def __call__(self, rollouts: Rollouts) -> list[float]:
        return self.similarity(rollouts.outputs, rollouts.sources)
