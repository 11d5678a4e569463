"""The adversary: it tells each style from the others, and all of them from generated text."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from rlstyle.policy.learner import schedule
from rlstyle.styins.encoder import HIDDEN, SIZE, StyleEncoder

STEPS, RATE, EACH = 600, 2e-3, 32
DROPOUT = 0.3


def discriminator(width: int, styles: int) -> nn.Module:
    """From standardised features to a logit for each style, and a last one for "fake"."""
    return nn.Sequential(spectral_norm(nn.Linear(width, HIDDEN)), nn.LeakyReLU(0.2), nn.Linear(HIDDEN, styles + 1))


def drawn(features: Tensor, count: int) -> Tensor:
    return features[torch.randint(len(features), (count,))]


def pretrain(encoder: StyleEncoder, adversary: nn.Module, banks: Sequence[Tensor]) -> None:
    """Both learn to name the style of real text, so the generator has a signal from its first step."""
    encoder.standardise.fit(torch.cat(list(banks)))
    head, labels = nn.Linear(SIZE, len(banks)), torch.arange(len(banks)).repeat_interleave(EACH)
    optimizer = torch.optim.AdamW(nn.ModuleList([encoder.instance, head, adversary]).parameters(), weight_decay=0.3)
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = RATE * schedule(step, STEPS)
        x = F.dropout(encoder.standardise(torch.cat([drawn(bank, EACH) for bank in banks])), DROPOUT)
        optimizer.zero_grad()
        (F.cross_entropy(head(encoder.instance(x)), labels) + F.cross_entropy(adversary(x), labels)).backward()
        optimizer.step()
