"""Training objectives. Rows are sequences [R], columns their tokens [T]; `weights` is zero past a sequence's end."""

import torch
from torch import Tensor


def group_advantages(rewards: Tensor, counts: Tensor, groups: Tensor) -> Tensor:
    """Each distinct sample's reward, less the mean over all draws of its group. All arguments are [R]."""
    together = groups[:, None] == groups
    # Averaging differences gives exactly zero for equal rewards, where subtracting a mean leaves rounding error.
    return ((rewards[:, None] - rewards) * together * counts).sum(1) / (together * counts).sum(1)


def imitation_loss(log_probs: Tensor, weights: Tensor) -> Tensor:
    return -(log_probs * weights).sum()


def reinforce_loss(log_probs: Tensor, advantages: Tensor, weights: Tensor) -> Tensor:
    return -(log_probs * advantages[:, None] * weights).sum()


def ppo_loss(log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, weights: Tensor, clip: float) -> Tensor:
    ratios, gains = (log_probs - old_log_probs).exp(), advantages[:, None]
    return -(torch.minimum(ratios * gains, ratios.clamp(1 - clip, 1 + clip) * gains) * weights).sum()
