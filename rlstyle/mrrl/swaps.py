"""Candidate rewrites from the lexicon alone: a style word is dropped, or gives way to its kin in the other style.

An infiller never sees the word that it replaces, so it seldom finds the antonym, and seldom just drops a negation.
"""

import re
from collections.abc import Callable, Collection
from functools import cache
from random import Random
from statistics import fmean

from rlstyle.rewards.lexicon import UNKNOWN, Lexicon
from rlstyle.words import WORD, words

KIN = 6
MARKING_BONUS = 0.25  # Added to the cosine of a word that fully marks the target style.
TEMPERATURE = 0.06
DROP, KEEP = 0.2, 0.15
WITHOUT_CLITIC = {"ca": "can", "wo": "will"}  # What "can't" and "won't" leave behind.


class Swapper:
    def __init__(self, lexicon: Lexicon, target: int, random: Random) -> None:
        self.lexicon, self.random = lexicon, random
        is_unfit = lexicon.leaning(target) <= 0
        self.bonus = (MARKING_BONUS * lexicon.marking(target)).masked_fill(is_unfit, -2)
        self._kin = cache(self._find_kin)

    def __call__(self, text: str, masked: Collection[int], draws: int) -> list[str]:
        """Up to `draws` rewrites. The first takes each masked word's nearest kin, and the second drops them all."""
        kin = {place: self._kin(word) for place, word in enumerate(words(text)) if place in masked}
        edits = [{place: options[0] for place, (options, _) in kin.items()}, dict.fromkeys(kin, "")]
        edits += [self._draw(kin) for _ in range(draws - len(edits))]
        return list(dict.fromkeys(edited(text, edit) for edit in edits[:draws]))

    def _draw(self, kin: dict[int, tuple[list[str], list[float]]]) -> dict[int, str]:
        changed = [place for place in kin if self.random.random() > KEEP]
        return {place: "" if self.random.random() < DROP else self.random.choices(*kin[place])[0] for place in changed}

    def _find_kin(self, word: str) -> tuple[list[str], list[float]]:
        """Likely replacements, the best first, and their weights."""
        vectors = self.lexicon.vectors
        scores = vectors @ vectors[self.lexicon.index.get(word, UNKNOWN)] + self.bonus
        best, numbers = scores.topk(min(KIN, len(scores)))
        return [self.lexicon.words[number].strip() for number in numbers], (best / TEMPERATURE).softmax(0).tolist()


def recasing(train: list[list[str]], target: int) -> Callable[[str], str]:
    """Lower case for the style whose sentences more often open in it, and a first capital for the other."""
    shares = [fmean(line[0].islower() for line in lines) for lines in train]
    return str.lower if shares[target] > shares[1 - target] else lambda text: text[:1].upper() + text[1:]


def edited(text: str, replacements: dict[int, str]) -> str:
    """The text with the words at these places replaced, in their case. An empty replacement drops the word."""
    found, parts, end = list(WORD.finditer(text)), [], 0
    for place, word in enumerate(found):
        gap, new = text[end : word.start()], replacements.get(place, word[0])
        if place + 1 in replacements and words(found[place + 1][0]) == ["n't"]:
            new = WITHOUT_CLITIC.get(word[0].lower(), new)
        if new != word[0]:
            new = new.capitalize() if word[0].istitle() else new
            gap = gap or " " * bool(re.fullmatch(r"n?['’]\w+", word[0]))
        parts.append(gap + new if new else "")
        end = word.end()
    rewrite = "".join(parts).strip()
    return rewrite[:1].upper() + rewrite[1:] if text[:1].isupper() else rewrite
