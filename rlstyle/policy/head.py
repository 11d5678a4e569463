"""The output layer: a shared vocabulary, plus each source's own tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rlstyle.policy.linear import Linear
from rlstyle.policy.ragged import HIDDEN, Ragged, padded_size


class Vocabulary:
    """The tokens that every source may write, each with a column of the output layer."""

    def __init__(self, tokens: Sequence[int], banned: Iterable[int], device: torch.device) -> None:
        self.tokens = list(tokens)
        self.columns = {token: column for column, token in enumerate(tokens)}
        self.banned = frozenset(banned)
        self.ids = torch.tensor(tokens, device=device)

    def __len__(self) -> int:
        return len(self.tokens)

    def missing(self, source: Iterable[int], targets: Iterable[Iterable[int]] = ()) -> list[int]:
        """The further tokens that one source admits. They take the columns after the shared ones."""
        wanted = (set(source) - self.banned).union(*targets)
        return sorted(token for token in wanted if token not in self.columns)

    def table(self, own: Sequence[list[int]]) -> Tensor:
        """Each source's own tokens as a tensor [B, most tokens], padded with -1."""
        width = padded_size(max(map(len, own)), self.ids.device, 16)
        rows = [tokens + [-1] * (width - len(tokens)) for tokens in own]
        return torch.tensor(rows, dtype=torch.long, device=self.ids.device)

    def token(self, column: int, own: list[int]) -> int:
        return self.tokens[column] if column < len(self) else own[column - len(self)]

    def column(self, token: int, own: list[int]) -> int:
        return self.columns[token] if token in self.columns else len(self) + own.index(token)


@dataclass(frozen=True)
class Head:
    vocabulary: Vocabulary
    shared: Linear
    weight: Tensor  # [all tokens, D]
    bias: Tensor  # [all tokens]

    def logits(self, hidden: Tensor, batch: Ragged, own: Tensor) -> Tensor:
        """[N, D] to [N, V], in fp32. No source sees another's tokens, so batching changes nothing."""
        logits = self.shared(hidden)[:, : len(self.vocabulary)]
        if not own.shape[1]:
            return logits.float()
        bias = self.bias[own].masked_fill(own < 0, HIDDEN)
        extra = torch.baddbmm(bias[:, None], batch.to_grid(hidden).float(), self.weight[own].mT)
        return torch.cat([logits, batch.to_flat(extra)], dim=1)
