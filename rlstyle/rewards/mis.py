"""The round-trip reward: the Mutual Implication Score, or mutual entailment by a small NLI model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import RobertaModel, RobertaPreTrainedModel

from rlstyle.errors import UserError
from rlstyle.pretrained import load_pretrained
from rlstyle.rewards.cross_encoder import CrossEncoder, Similarity
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.panel import Rollouts


class MisModel(RobertaPreTrainedModel):
    """The published checkpoint's layout. `forward` gives one order's half of the last layer's input."""

    def __init__(self, config: object) -> None:
        super().__init__(config)
        size = self.config.hidden_size
        self.roberta = RobertaModel(config, add_pooling_layer=False)
        self.classifier = nn.ModuleDict({"dense": nn.Linear(size, size), "out_proj_adjusted": nn.Linear(2 * size, 1)})
        self.post_init()

    def forward(self, **inputs: Tensor) -> tuple[Tensor]:
        return (self.classifier["dense"](self.roberta(**inputs)[0][:, 0]).tanh(),)


class MutualImplication:
    def __init__(self, name: str) -> None:
        model, loading = load_pretrained(MisModel, name, output_loading_info=True)
        if loading["missing_keys"]:
            raise UserError(f"{name} is not a MIS checkpoint: it lacks {min(loading['missing_keys'])}")
        self.encoder = CrossEncoder(name, model=model)
        self.output = model.classifier["out_proj_adjusted"].float().cpu()

    @torch.no_grad()
    def __call__(self, firsts: Sequence[str], seconds: Sequence[str]) -> list[float]:
        return self.output(torch.cat(self.encoder.both_ways(firsts, seconds).unbind(), 1))[:, 0].sigmoid().tolist()


class RoundTripReward:
    """Compares the source with its round trip, because a correct change of sentiment contradicts the source."""

    def __init__(self, mis_checkpoint: str | None, nli_model: str | Path) -> None:
        self.similarity: Similarity = (
            MutualImplication(mis_checkpoint) if mis_checkpoint else Nli(nli_model).mutual_entailment
        )

    def __call__(self, rollouts: Rollouts) -> list[float]:
        assert rollouts.round_trips is not None
        return self.similarity(rollouts.round_trips, rollouts.sources)
