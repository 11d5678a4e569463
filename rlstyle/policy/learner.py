"""Gradient steps on one policy, from rewarded samples, from examples to imitate, or from both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from rlstyle import team
from rlstyle.errors import UserError
from rlstyle.policy.choice import Sample
from rlstyle.policy.likelihood import Group
from rlstyle.policy.losses import imitation_loss, ppo_loss, reinforce_loss
from rlstyle.policy.policy import Policy
from rlstyle.policy.tape import Tape
from rlstyle.progress import track

Example = tuple[list[int], list[int]]  # Source and target.

MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Experience:
    source: list[int]
    samples: list[Sample]
    advantages: list[float]


class Learner:
    def __init__(self, policy: Policy, learning_rate: float) -> None:
        self.policy, self.learning_rate = policy, learning_rate
        self.parameters = list(policy.weights.values())
        self.optimizer = torch.optim.AdamW(self.parameters, lr=learning_rate, weight_decay=0.0, fused=True)

    def set_rate(self, share: float) -> None:
        self.optimizer.param_groups[0]["lr"] = share * self.learning_rate

    def learn(
        self,
        experiences: Sequence[Experience] = (),
        examples: Sequence[Example] = (),
        imitation: float | Sequence[float] = 1.0,
        passes: int = 1,
        clip: float | None = None,
        tape: Tape | None = None,
    ) -> float:
        """REINFORCE, or PPO if there is a `clip`, plus `imitation` times the examples' loss. Returns the first loss.

        `imitation` may have a weight for each example. Both terms are means over all learners' tokens, in which a
        sample counts once for each time it was drawn. `tape` holds the experiences that were sampled onto one, with
        the present weights.
        """
        # A group without any advantage has no gradient.
        useful = [each for each in experiences if any(each.advantages)]
        drawn, shown, lessons = team.total(
            sum(sample.count * len(sample.tokens) for each in experiences for sample in each.samples),
            sum(len(target) for _, target in examples),
            len(useful) + len(examples),
        )
        if not lessons:
            return 0.0
        if not (useful or examples):
            useful = [experiences[0]]  # This learner adds zero to the others' gradient.
        groups = [
            Group(each.source, [s.tokens for s in each.samples], [s.tape_rows for s in each.samples if s.tape_rows])
            for each in useful
        ]
        groups += [Group(source, [target]) for source, target in examples]
        shares = [sample.count / drawn for each in useful for sample in each.samples]
        emphases = imitation if isinstance(imitation, Sequence) else [imitation] * len(examples)
        weights = self._token_weights(groups, shares + [each / shown for each in emphases])
        advantages = weights.new_tensor([advantage for each in useful for advantage in each.advantages])
        sampled, imitated = slice(len(shares)), slice(len(shares), None)

        losses: list[float] = []
        for _ in range(passes):
            log_probs = self.policy.log_probs(groups, None if losses else tape)
            if not losses:
                old_log_probs = log_probs.detach()[sampled]
            if clip is None:
                loss = reinforce_loss(log_probs[sampled], advantages, weights[sampled])
            else:
                loss = ppo_loss(log_probs[sampled], old_log_probs, advantages, weights[sampled], clip)
            losses.append(descend(self.optimizer, loss + imitation_loss(log_probs[imitated], weights[imitated])))
        return team.total(losses[0])[0]

    def _token_weights(self, groups: Sequence[Group], shares: list[float]) -> Tensor:
        lengths = torch.tensor([len(target) for group in groups for target in group.targets])
        inside = torch.arange(int(lengths.max())) < lengths[:, None]
        return (inside * torch.tensor(shares)[:, None]).to(self.policy.device)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    """One step on the sum of all learners' losses. Returns this one's."""
    parameters = optimizer.param_groups[0]["params"]
    optimizer.zero_grad()
    loss.backward()
    team.add_gradients(parameters)
    norm = torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
    optimizer.step()
    if not math.isfinite(norm):  # Checked last, because reading it waits for the GPU.
        raise UserError("training diverged: the gradient is not finite; try a lower learning rate")
    return loss.item()


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate: a short ramp, and a linear decay."""
    return min((step + 1) / (1 + steps // 20), 1.05 - step / steps, 1)


def fit(
    policy: Policy, examples: Sequence[Example], steps: int, batch_size: int, rate: float, title: str, random: Random
) -> list[float]:
    """Supervised training. Returns each step's loss."""
    learner = Learner(policy, rate)
    queue: list[Example] = []
    losses = []
    for step in track(range(steps), title):
        learner.set_rate(schedule(step, steps))
        while len(queue) < batch_size:
            queue = random.sample(examples, len(examples)) + queue
        losses.append(learner.learn(examples=team.share([queue.pop() for _ in range(batch_size)])))
    return losses
