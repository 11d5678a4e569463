"""Reward models in Ray actors, one actor each."""

from collections.abc import Callable, Sequence
from typing import Any

import ray

from actors.resources import TOKEN_CPU, Resources
from rlstyle.errors import UserError
from rlstyle.process import tune_process
from rlstyle.rewards.panel import Panel, RewardLoader, Rollouts


class RewardActor:
    def load(self, loader: RewardLoader, threads: int) -> None:
        import torch

        tune_process()
        torch.set_num_threads(threads)
        self.reward = loader()

    def score(self, rollouts: Rollouts) -> Sequence[float]:
        return self.reward(rollouts)


class ActorPanel(Panel):
    """Its actors end with the process that made them."""

    def __init__(self, resources: Resources) -> None:
        super().__init__()
        self.resources = resources
        self.actors: dict[str, Any] = {}

    def add(self, name: str, load: RewardLoader) -> None:
        actor = ray.remote(RewardActor).options(num_cpus=TOKEN_CPU).remote()
        _get(actor.load.remote(load, self.resources.threads))
        self.actors[name] = actor

    def start(self, name: str, rollouts: Rollouts) -> Callable[[], Sequence[float]]:
        score = self.actors[name].score
        if self.resources.overlap:
            pending = score.remote(rollouts)
            return lambda: _get(pending)
        return lambda: _get(score.remote(rollouts))


def _get(pending: Any) -> Any:
    try:
        return ray.get(pending)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
