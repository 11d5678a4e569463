"""The seam between training and its rewards, wherever they run."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from rlstyle.config import Rewards
from rlstyle.errors import UserError
from rlstyle.storage import pulled

Scores = dict[str, list[float]]


@dataclass(frozen=True)
class Rollouts:
    """Rewrites into one style. `target` is its index, and `1 - target` that of the sources' style."""

    sources: list[str]
    outputs: list[str]
    target: int
    round_trips: list[str] | None = None
    output_ids: list[list[int]] | None = None
    references: Sequence[str] = ()  # People's rewrites of the sources.
    steps: Sequence[int] = ()  # How far along a scale each was asked to go. 0 is all the way.

    @property
    def is_referenced(self) -> bool:
        return bool(self.references) and all(self.references)

    @property
    def anchors(self) -> Sequence[str]:
        """What the outputs should stay close to."""
        return self.references if self.is_referenced else self.sources


Reward = Callable[[Rollouts], Sequence[float]]


@dataclass(frozen=True)
class RewardLoader:
    """How to make a reward on any node. Equal loaders make the same one."""

    make: Callable[..., Reward]
    arguments: tuple[Hashable, ...]

    def __call__(self) -> Reward:
        return self.make(*map(pulled, self.arguments))


class Panel:
    """Named rewards in this process. A subclass runs them in Ray actors."""

    def __init__(self) -> None:
        self.rewards: dict[str, Reward] = {}

    def add(self, name: str, load: RewardLoader) -> None:
        self.rewards[name] = load()

    def start(self, name: str, rollouts: Rollouts) -> Callable[[], Sequence[float]]:
        return lambda: self.rewards[name](rollouts)

    def submit(self, names: Iterable[str], rollouts: Rollouts) -> Callable[[], Scores]:
        """Begin scoring, and return the call that waits for the scores."""
        pending = {name: self.start(name, rollouts) for name in dict.fromkeys(names)}
        return lambda: {name: _checked(name, wait(), rollouts) for name, wait in pending.items()}

    def score(self, names: Iterable[str], rollouts: Rollouts) -> Scores:
        return self.submit(names, rollouts)()


def _checked(name: str, scores: Sequence[float], rollouts: Rollouts) -> list[float]:
    if len(scores) != len(rollouts.outputs):
        raise UserError(f"reward {name!r} gave {len(scores)} scores for {len(rollouts.outputs)} rewrites")
    for score, source, output in zip(scores, rollouts.sources, rollouts.outputs, strict=True):
        if not math.isfinite(score):
            raise UserError(f"reward {name!r} gave {score} for {output!r}, a rewrite of {source!r}")
    return list(scores)


def combine(scores: Scores, settings: Rewards) -> list[float]:
    """The total reward. In a product, weights are exponents; custom rewards may be negative, so they are added."""
    weights = {name: weight for name, weight in settings.active.items() if name in scores}
    factors = [name for name in weights if name not in settings.custom and settings.combination == "product"]
    terms = [name for name in weights if name not in factors]

    def total(row: int) -> float:
        product = math.prod(max(scores[name][row], 0.0) ** weights[name] for name in factors) if factors else 0.0
        return product + sum(scores[name][row] * weights[name] for name in terms)

    return [total(row) for row in range(len(next(iter(scores.values()))))]
