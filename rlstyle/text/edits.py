"""Where a rewrite differs from its source."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from rlstyle.words import normalise

CONTEXT = 4  # Words on each side.
NEGATIONS = frozenset(
    [
        "not",
        "n't",
        "no",
        "never",
        "none",
        "nothing",
        "nobody",
        "neither",
        "nor",
        "without",
        "cannot",
        "hardly",
        "barely",
    ]
)


class Edit(NamedTuple):
    """New words for those from `start` to `end`, in a text that is split at spaces."""

    start: int
    end: int
    words: tuple[str, ...]

    def touches(self, other: Edit) -> bool:
        """Two that only meet are apart, unless one of them adds or drops words there."""
        are_swaps = all(len(edit.words) == edit.end - edit.start for edit in (self, other))
        return max(self.start, other.start) + are_swaps <= min(self.end, other.end)


def edits_in_context(source: str, rewrite: str) -> list[tuple[str, str]]:
    """Each stretch of changed words that could reverse a meaning, before and after, with the words around it."""
    old, new = normalise(source).split(), normalise(rewrite).split()
    groups = SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(CONTEXT)
    return [
        (" ".join(old[group[0][1] : group[-1][2]]), " ".join(new[group[0][3] : group[-1][4]]))
        for group in groups
        if any(change != "equal" and _may_reverse(old[a:b], new[c:d]) for change, a, b, c, d in group)
    ]


def _may_reverse(old: list[str], new: list[str]) -> bool:
    """Words that only come or go cannot, unless they negate."""
    return all(any(map(str.isalpha, "".join(side))) for side in (old, new)) or not NEGATIONS.isdisjoint(old + new)


def partly_edited(source: str, rewrite: str) -> list[str]:
    """The source with only the rewrite's first edits, or only its last."""
    edits = edits_between(source, rewrite)
    return [applied(source, part) for at in range(1, len(edits)) for part in (edits[:at], edits[at:])]


def less_one_edit(source: str, rewrite: str) -> list[str]:
    """The rewrite with each of its edits undone in turn, if that leaves any."""
    edits = edits_between(source, rewrite)
    return [applied(source, edits[:at] + edits[at + 1 :]) for at in range(len(edits)) if len(edits) > 1]


def edits_between(source: str, rewrite: str) -> list[Edit]:
    new = rewrite.split()
    changes = SequenceMatcher(None, source.split(), new, autojunk=False).get_opcodes()
    return [Edit(start, end, tuple(new[first:last])) for kind, start, end, first, last in changes if kind != "equal"]


def applied(source: str, edits: Iterable[Edit]) -> str:
    words = source.split()
    for edit in sorted(edits, reverse=True):
        words[edit.start : edit.end] = edit.words
    return " ".join(words)
