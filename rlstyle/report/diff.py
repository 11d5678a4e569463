"""What a rewrite changed, word by word."""

import re
from difflib import SequenceMatcher
from typing import Literal

from rlstyle.words import WORD

Piece = tuple[Literal["same", "old", "new"], str]

UNIT = re.compile(rf"\s*(?:{WORD.pattern})", WORD.flags)  # A word, with the space before it.


def word_diff(source: str, rewrite: str) -> list[Piece]:
    old, new = UNIT.findall(source), UNIT.findall(rewrite)
    matcher = SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new], autojunk=False)
    pieces: list[Piece] = []
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        written = "".join(new[new_start:new_end])
        pieces += (
            [("same", written)] if change == "equal" else [("old", "".join(old[old_start:old_end])), ("new", written)]
        )
    return [piece for piece in pieces if piece[1]]
