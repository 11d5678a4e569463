from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A fault in the user's input or settings, shown as one line without a traceback."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`, with the nearest one if any is near."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1, cutoff=0.6 if len(choices) < 10 else 0)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return UserError(f"unknown {kind} {name!r}; {hint}")
