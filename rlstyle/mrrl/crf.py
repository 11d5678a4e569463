"""A linear-chain conditional random field. Emissions are [B, T, tags]; `inside` [B, T] is true up to a row's end."""

import torch
from torch import Tensor, nn


class Crf(nn.Module):
    def __init__(self, tags: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(tags, tags))

    def log_likelihood(self, emissions: Tensor, tags: Tensor, inside: Tensor) -> Tensor:
        path = (emissions.gather(2, tags[:, :, None])[:, :, 0] * inside).sum(1)
        path = path + (self.transitions[tags[:, :-1], tags[:, 1:]] * inside[:, 1:]).sum(1)
        totals = emissions[:, 0]
        for step in range(1, emissions.shape[1]):
            advanced = (totals[:, :, None] + self.transitions).logsumexp(1) + emissions[:, step]
            totals = torch.where(inside[:, step, None], advanced, totals)
        return path - totals.logsumexp(1)

    def decode(self, emissions: Tensor, inside: Tensor) -> Tensor:
        """The likeliest tags, by Viterbi's algorithm. Past a row's end they repeat its last tag."""
        best, pointers = emissions[:, 0], []
        for step in range(1, emissions.shape[1]):
            scores, previous = (best[:, :, None] + self.transitions).max(1)
            best = torch.where(inside[:, step, None], scores + emissions[:, step], best)
            pointers.append(torch.where(inside[:, step, None], previous, torch.arange(len(self.transitions))))
        tags = [best.argmax(1, keepdim=True)]
        for previous in reversed(pointers):
            tags.append(previous.gather(1, tags[-1]))
        return torch.cat(tags[::-1], 1)
