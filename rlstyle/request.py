"""What a user asks of a rewrite, checked before any model loads."""

from dataclasses import dataclass

from rlstyle.errors import UserError, unknown

MAX_CHARACTERS = 100_000  # In a line.
MAX_BEST_OF = 64
PASSAGES_AT_ONCE = 2048


@dataclass(frozen=True)
class Request:
    targets: list[int]  # Both styles, if only a level is given.
    strength: float
    level: float | None
    best_of: int

    @staticmethod
    def of(styles: list[str], to: str | None, strength: float, level: float | None, best_of: int) -> "Request":
        if to is None and level is None:
            raise UserError(f"name the style to write ({', '.join(styles)}), or a level")
        if to is not None and to.lower() not in styles:
            raise unknown("style", to, styles)
        if not 0 <= strength <= 1:
            raise UserError(f"strength must be from 0 to 1, not {strength}")
        if not 1 <= best_of <= MAX_BEST_OF:
            raise UserError(f"best-of must be from 1 to {MAX_BEST_OF}, not {best_of}")
        return Request([0, 1] if to is None else [styles.index(to.lower())], strength, level, best_of)

    @property
    def is_partial(self) -> bool:
        return self.strength < 1 or self.level is not None

    def goal(self, source: float, full: float) -> float:
        """The grade to aim at, given the source's and its full rewrite's."""
        return source + self.strength * ((full if self.level is None else self.level) - source)
