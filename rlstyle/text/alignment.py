"""Which words of a rewrite are its source's own, and where the source's markup then belongs."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

from rlstyle.text.protected import Word

Origins = list[int | None]  # For each word of the rewrite, the source's word that it copies.


class Alignment:
    def __init__(self, old: list[str], new: list[str]) -> None:
        self.old, self.new = old, new
        self.edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        self.origins: Origins = [None] * len(new)
        for change, start, end, new_start, new_end in self.edits:
            if change == "equal":
                self.origins[new_start:new_end] = range(start, end)

    def keeps(self, words: Sequence[Word]) -> bool:
        """Whether every protected thing among the source's `words` is there, whole, even if it has moved."""
        groups = groupby(range(len(words)), lambda index: words[index].group)
        things = [list(members) for group, members in groups if group is not None]
        return all(self._locate(members, is_unique=words[members[0]].is_opaque) for members in things)

    def markup(self, gaps: Sequence[str]) -> dict[int, str] | None:
        """The source's gaps that hold markup, by the word that each goes before. None if some would enclose nothing."""
        marked = [index for index, gap in enumerate(gaps) if gap.strip()]
        placed = {self._place(index, closes=not gaps[index][0].isspace()): gaps[index] for index in marked}
        return placed if len(placed) == len(marked) and all(0 < place < len(self.new) for place in placed) else None

    def _locate(self, members: list[int], is_unique: bool) -> bool:
        wanted, size, origins = [self.old[index] for index in members], len(members), self.origins
        places = [place for place in range(len(self.new)) if self.new[place : place + size] == wanted]
        free = [place for place in places if set(origins[place : place + size]) <= {None, *members}]
        if not free or (is_unique and len(places) > 1):
            return False
        place = min(free, key=lambda place: origins[place] is None)
        origins[:] = [None if origin in members else origin for origin in origins]
        origins[place : place + size] = members
        return True

    def _place(self, gap: int, closes: bool) -> int:
        """Markup that closes stays with the word before it, and any other with the word after."""
        _, start, end, new_start, new_end = next(edit for edit in self.edits if edit[1] <= gap - closes < edit[2])
        return new_end if gap == end else min(new_start + gap - start, new_end)
