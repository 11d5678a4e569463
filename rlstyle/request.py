"""What a user asks of a rewrite, checked before any model loads."""

from collections.abc import Sequence
from dataclasses import dataclass

from rlstyle.errors import UserError, unknown

MAX_CHARACTERS = 100_000  # In a line.
MAX_DOCUMENT = 5_000_000  # Characters in a text that is read whole.
MAX_BEST_OF = 64
PASSAGES_AT_ONCE = 2048


@dataclass(frozen=True)
class Request:
    targets: list[int]  # Both styles, if only a level is given, and none if examples are.
    strength: float
    level: float | None
    best_of: int
    like: Sequence[str] = ()

    @staticmethod
    def of(
        styles: list[str],
        to: str | None,
        strength: float,
        level: float | None,
        best_of: int,
        like: Sequence[str] | None,
    ) -> Request:
        if to is None and level is None and like is None:
            raise UserError(f"name the style to write ({', '.join(styles)}), or give examples of it, or a level")
        if like is not None and (to is not None or level is not None):
            raise UserError("give examples, or else a style or a level, but not both")
        check_length(sum(map(len, like or ())))
        if to is not None and to.lower() not in styles:
            raise unknown("style", to, styles)
        if not 0 <= strength <= 1:
            raise UserError(f"strength must be from 0 to 1, not {strength}")
        if not 1 <= best_of <= MAX_BEST_OF:
            raise UserError(f"best-of must be from 1 to {MAX_BEST_OF}, not {best_of}")
        targets = [styles.index(to.lower())] if to is not None else [0, 1] * (like is None)
        return Request(targets, strength, level, best_of, like or ())

    @property
    def is_partial(self) -> bool:
        return self.strength < 1 or self.level is not None

    def goal(self, source: float, full: float) -> float:
        """The grade to aim at, given the source's and its full rewrite's."""
        return source + self.strength * ((full if self.level is None else self.level) - source)


def check_length(characters: int) -> None:
    if characters > MAX_DOCUMENT:
        raise UserError(f"a document, or a set of examples, may have at most {MAX_DOCUMENT:,} characters")
