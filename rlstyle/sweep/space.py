"""A search space. docs/sweeps.md describes its file."""

import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator
from pydantic import PositiveInt as Size

from rlstyle.config import HARDWARE_KEYS, Config, Section
from rlstyle.errors import UserError
from rlstyle.recipes import configured, find, flatten, load_config, parse_overrides, read_mapping, validated

SHIPPED = Path(str(files("tune_spaces")))
PREFIX = "sweep."
FIXED_SECTIONS = ("data", "dev", "evaluation", *HARDWARE_KEYS)  # All trials are judged alike, on the same workers.

Value = bool | int | float | str | None
Point = dict[str, Value]  # For each axis, its value or the label of its variant.


class Range(Section):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be under high, and above 0 on a log scale")
        return self


def _kind(axis: Any) -> str:
    if isinstance(axis, dict) and all(isinstance(each, dict) for each in axis.values()):
        return "variants"
    return "range" if isinstance(axis, dict | Range) else "choices"


Axis = Annotated[
    Annotated[Range, Tag("range")]
    | Annotated[list[Value], Field(min_length=1), Tag("choices")]
    | Annotated[dict[str, dict[str, Any]], Field(min_length=1), Tag("variants")],
    Discriminator(_kind),
]


class Space(Section):
    recipe: str | None = None
    settings: dict[str, Any] = {}
    search: dict[str, Axis] = {}
    grid: bool = False
    trials: Size = 16
    stop_after: Size | None = 2
    concurrent: Size | None = None

    @property
    def size(self) -> int:
        return math.prod(map(len, self._choices())) if self.grid else self.trials

    def config_at(self, point: Point, base: Config) -> Config:
        settings: list[tuple[str, Any]] = []
        for name, value in point.items():
            axis = self.search[name]
            settings += axis[str(value)].items() if isinstance(axis, dict) else [(name, value)]
        return configured(base.model_dump(), settings)

    def first_points(self, base: Config) -> list[Point]:
        """The whole grid, or else the base settings, so that a search never ends below where it began."""
        if self.grid:
            return [dict(zip(self.search, values, strict=True)) for values in product(*self._choices())]
        values = flatten(base.model_dump()) | {f"rewards.weights.{n}": w for n, w in base.rewards.active.items()}

        def holds(axis: Any, value: Any) -> bool:
            if isinstance(axis, Range):
                return value is not None and axis.low <= value <= axis.high
            return isinstance(axis, list) and value in axis

        return [{n: values[n] for n, axis in self.search.items() if n in values and holds(axis, values[n])}]

    def is_whole(self, name: str, base: Config) -> bool:
        """Whether the setting behind a range is an integer."""
        config = self.config_at({name: self._extremes(name)[-1]}, base)
        return isinstance(flatten(config.model_dump())[name], int)

    def scorers(self, base: Config) -> list[str]:
        """All that some trial may ask for scores."""
        return list(dict.fromkeys(name for config in (base, *self._probes(base)) for name in config.scorers))

    def check(self, base: Config) -> None:
        """Refuse a misspelt key or an impossible value now, not in the trial that meets it."""
        if not self.search:
            raise UserError("the space has nothing left to search")
        if self.grid and any(isinstance(axis, Range) for axis in self.search.values()):
            raise UserError("a grid needs a list of values for every key, not a range")
        for config in self._probes(base):
            for section in FIXED_SECTIONS:
                if getattr(config, section) != getattr(base, section):
                    raise UserError(f"a sweep cannot vary {section}, which all of its trials share")

    def _choices(self) -> list[list[Value]]:
        return [self._extremes(name) for name in self.search]

    def _extremes(self, name: str) -> list[Value]:
        axis = self.search[name]
        return [axis.low, axis.high] if isinstance(axis, Range) else list(axis)

    def _probes(self, base: Config) -> Iterator[Config]:
        return (self.config_at({name: value}, base) for name in self.search for value in self._extremes(name))


def load_space(name: str, recipe: str | None, words: Sequence[str], data: Sequence[str]) -> tuple[Space, Config]:
    """The space and its base settings. A key that `words` set is no longer searched."""
    path, overrides = find(name, SHIPPED, "space"), parse_overrides(words)
    own = {key.removeprefix(PREFIX): value for key, value in overrides if key.startswith(PREFIX)}
    space = validated(Space, read_mapping(path) | own)
    overrides = [(key, value) for key, value in overrides if not key.startswith(PREFIX)]
    if recipe is None and space.recipe:
        recipe = str(path.parent / space.recipe) if Path(space.recipe).suffix else space.recipe
    config = load_config(recipe, [*space.settings.items(), *overrides], data)
    pinned = flatten(dict(overrides))
    space.search = {key: axis for key, axis in space.search.items() if key not in pinned}
    space.check(config)
    return space, config
