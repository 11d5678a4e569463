"""Where a rewrite differs from its source."""

from difflib import SequenceMatcher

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
    old, new, edits = _edits(source, rewrite)
    parts = [part for at, _, new_at, _ in edits[1:] for part in (new[:new_at] + old[at:], old[:at] + new[new_at:])]
    return [" ".join(part) for part in parts]


def less_one_edit(source: str, rewrite: str) -> list[str]:
    """The rewrite with each of its edits undone in turn, if that leaves any."""
    old, new, edits = _edits(source, rewrite)
    return [" ".join(new[:c] + old[a:b] + new[d:]) for a, b, c, d in edits if len(edits) > 1]


def _edits(source: str, rewrite: str) -> tuple[list[str], list[str], list[tuple[int, int, int, int]]]:
    """Both texts as split at spaces, and where each change starts and ends in them."""
    old, new = source.split(), rewrite.split()
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return old, new, [change[1:] for change in changes if change[0] != "equal"]
