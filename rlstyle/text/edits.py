"""Where a rewrite differs from its source."""

from difflib import SequenceMatcher

from rlstyle.words import normalise

CONTEXT = 4  # Words on each side.


def edits_in_context(source: str, rewrite: str) -> list[tuple[str, str]]:
    """Each stretch of changed words, before and after, with the words around it."""
    old, new = normalise(source).split(), normalise(rewrite).split()
    groups = SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(CONTEXT)
    return [(" ".join(old[group[0][1] : group[-1][2]]), " ".join(new[group[0][3] : group[-1][4]])) for group in groups]
