"""Values and gradients worked out on paper."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor

from rlstyle.policy.losses import group_advantages, imitation_loss, ppo_loss, reinforce_loss


def value_and_gradient(loss, log_probs, *arguments):
    log_probs = tensor(log_probs, requires_grad=True)
    value = loss(log_probs, *arguments)
    value.backward()
    return value.item(), log_probs.grad.flatten().tolist()


def test_the_baseline_counts_repeats():
    # Means: (3 * 1 + 0) / 4 = 0.75, and (5 + 7) / 2 = 6.
    gains = group_advantages(tensor([1.0, 0, 5, 7]), tensor([3, 1, 1, 1]), tensor([0, 0, 1, 1]))
    assert gains.tolist() == [0.25, -0.75, -1, 1]


@given(st.floats(-1e6, 1e6, width=32), st.lists(st.integers(1, 7), min_size=1, max_size=8))
def test_equal_rewards_have_exactly_no_advantage(reward, counts):
    assert not group_advantages(torch.full([len(counts)], reward), tensor(counts), torch.zeros(len(counts))).any()


def test_imitation():
    value, gradient = value_and_gradient(imitation_loss, [[-1.0, -3, -9]], tensor([[0.5, 0.5, 0]]))
    assert (value, gradient) == (2, [-0.5, -0.5, 0])


def test_reinforce():
    # -(2 * (-1 - 2) / 4 + -1 * -4 / 2) = -0.5
    weights = tensor([[0.25, 0.25], [0.5, 0]])
    value, gradient = value_and_gradient(reinforce_loss, [[-1.0, -2], [-4, -9]], tensor([2.0, -1]), weights)
    assert (value, gradient) == (-0.5, [-0.5, -0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "slope"),
    [
        (1.0, 2.0, -2.0, -2.0),  # Unmoved: REINFORCE's gradient.
        (1.1, 2.0, -2.2, -2.2),
        (1.5, 2.0, -2.4, 0.0),  # Far enough the right way.
        (0.5, -2.0, 1.6, 0.0),
        (0.5, 2.0, -1.0, -1.0),  # The wrong way is never clipped.
        (1.5, -2.0, 3.0, 3.0),
    ],
)
def test_ppo(ratio, advantage, loss, slope):
    arguments = tensor([[-2.0]]), tensor([advantage]), tensor([[1.0]]), 0.2
    value, (gradient,) = value_and_gradient(ppo_loss, [[math.log(ratio) - 2]], *arguments)
    assert (value, gradient) == pytest.approx((loss, slope))
