"""Reward models in Ray actors."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

import ray

from actors.resources import TOKEN_CPU, Resources, settle_in
from rlstyle.errors import UserError
from rlstyle.rewards.panel import Panel, RewardLoader, Rollouts

Replicas = dict[str, list[Any]]

RETRIES = 3


class RewardActor:
    """Every request names its reward, so trials can share an actor, and a restarted one has nothing to recover."""

    def __init__(self, resources: Resources, gpus: float) -> None:
        settle_in(resources.threads, bool(gpus))
        self.loaded = lru_cache(maxsize=resources.trials + 1)(RewardLoader.__call__)  # One more for a sweep's judge.

    def load(self, loader: RewardLoader) -> None:
        self.loaded(loader)

    def score(self, loader: RewardLoader, rollouts: Rollouts) -> Sequence[float]:
        return self.loaded(loader)(rollouts)


def start_rewards(resources: Resources) -> Replicas:
    """They belong to the calling process, and so outlive any learner."""
    actor = ray.remote(num_cpus=TOKEN_CPU, max_restarts=-1, max_task_retries=RETRIES)(RewardActor)
    return {
        name: [actor.options(num_gpus=gpus).remote(resources, gpus) for gpus in shares]
        for name, shares in resources.rewards.items()
    }


class ActorPanel(Panel):
    """One learner's view of the actors. It goes round a reward's replicas, starting from its own rank."""

    def __init__(self, replicas: Replicas, overlap: bool, rank: int = 0) -> None:
        self.replicas, self.overlap = replicas, overlap
        self.turns = {n: cycle(each[rank % len(each) :] + each[: rank % len(each)]) for n, each in replicas.items()}
        self.loaders: dict[str, RewardLoader] = {}

    def add(self, name: str, load: RewardLoader) -> None:
        self.loaders[name] = load
        _get(name, [replica.load.remote(load) for replica in self.replicas[name]])

    def start(self, name: str, rollouts: Rollouts) -> Callable[[], Sequence[float]]:
        score, loader = next(self.turns[name]).score, self.loaders[name]
        if self.overlap:
            pending = score.remote(loader, rollouts)
            return lambda: _get(name, pending)
        return lambda: _get(name, score.remote(loader, rollouts))


def _get(name: str, pending: Any) -> Any:
    try:
        return ray.get(pending)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
    except ray.exceptions.RayActorError as error:
        # Not the user's fault if its node is gone, so the learners get to try again.
        raise RuntimeError(f"lost the actor of reward {name!r}: {' '.join(str(error).split())}") from None
