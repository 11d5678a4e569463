"""What to decode, how each next token is chosen, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Sample:
    tokens: list[int]  # Ends with the end token, unless it ran into the limit.
    log_prob: float  # Of the whole sequence; 0 under greedy decoding, which is certain.
    count: int  # How many of the source's draws gave this sequence.
    tape_rows: list[int] = field(default_factory=list)  # Where the prompt and the tokens read lie on a tape.


@dataclass(frozen=True)
class Request:
    source: list[int]
    limit: int
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Decoding:
    prompt: list[int]
    end: int
    draws: int
    temperature: float  # 0 is greedy.

    def noise(self, requests: Sequence[Request], steps: int) -> Tensor:
        """One uniform number for each source, step and draw: [B, T, G].

        Drawing it beforehand, from each source's own seed, makes samples independent of batching and drafting.
        """
        noise = np.zeros((len(requests), steps, self.draws), dtype=np.float32)
        if self.temperature:
            for row, request in zip(noise, requests, strict=True):
                np.random.default_rng(request.seed).random(dtype=np.float32, out=row)
        # Rounding must not carry a draw past the last token that has any probability.
        return torch.from_numpy(noise).clamp_(max=1 - 1e-6)

    def choose(self, logits: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """For logits [N, V] and noise [N, G], each draw's column and its log-probability, both [N, G]."""
        if not self.temperature:
            return _argmax(logits)[:, None].expand_as(noise), torch.zeros_like(noise)
        probabilities = (logits if self.temperature == 1 else logits / self.temperature).softmax(-1)
        cumulative = probabilities.cumsum(-1)
        columns = torch.searchsorted(cumulative, noise * cumulative[:, -1:], right=True)
        return columns, probabilities.gather(1, columns).log()


def _argmax(logits: Tensor) -> Tensor:
    # NumPy's is vectorised, and an order of magnitude faster than PyTorch's on a CPU.
    return torch.from_numpy(logits.numpy().argmax(-1)) if logits.is_cpu else logits.argmax(-1)
