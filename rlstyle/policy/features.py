"""What the backbone's frozen encoder makes of a sentence, as one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlstyle.policy.backbone import Backbone
from rlstyle.policy.network import Sources
from rlstyle.policy.seq2seq import batches
from rlstyle.words import as_prose

BATCH_TOKENS, MAX_TOKENS = 2048, 512
REMEMBERED = 20_000


class Features:
    """The mean of each text's states. Spacing is evened out, or it would pass for style."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.codec, self.network = backbone, backbone.codec, backbone.network()
        self._known: dict[str, Tensor] = {}

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        known = self._known = self._known if len(self._known) < REMEMBERED else {}
        spelt = [as_prose(text) for text in texts]
        new = [text for text in dict.fromkeys(spelt) if text not in known]
        rows = [row[: min(MAX_TOKENS, self.codec.max_positions)] for row in self.codec.sources(new)]
        for indices in batches(list(map(len, rows)), lambda count, width: count * width <= BATCH_TOKENS):
            sources = Sources.of([rows[index] for index in indices], self.network.device)
            states = self.network.encode(sources).float().cpu()
            for index, start in zip(indices, sources.tokens.starts, strict=True):
                known[new[index]] = states[start : start + len(rows[index])].mean(0)
        return torch.stack([known[text] for text in spelt])
