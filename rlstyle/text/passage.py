"""One passage on its way to a policy, and the policy's answer on its way back into the user's text."""

import re
from functools import partial
from itertools import count, groupby, pairwise

from rlstyle.text.alignment import Alignment
from rlstyle.text.habits import Habits, tokenised
from rlstyle.text.protected import Word
from rlstyle.words import WORD, words

# Names, because a policy copies them and they fit wherever a link or a variable does.
STAND_INS = ("John", "Mary", "David", "Sarah", "Paul", "Lisa", "Kevin", "Laura", "Steve", "Karen", "Brian", "Amy")
CLOSING = re.compile(r"[.,!?;:)%…]+|n't|'\w+")
SHORTEST_SHARE = 0.3  # Of the words. A rewrite under it has lost the text.


class Passage:
    def __init__(
        self, text: str, offset: int, found: list[Word], habits: Habits, is_open: bool, continues: bool
    ) -> None:
        """`is_open` if no full stop may be added, and `continues` if it begins within a sentence."""
        self.words, self.is_open, self.continues = found, is_open, continues
        self._again = partial(Passage, text, offset, habits=habits, is_open=is_open, continues=continues)
        self.start, self.end = offset + found[0].start, offset + found[-1].end
        self.source = text[found[0].start : found[-1].end]
        self.gaps = ["", *(text[first.end : second.start] for first, second in pairwise(found))]  # Before each word.
        taken = {word.text.lower() for word in found}
        names = (name for n in count() for each in STAND_INS if (name := each + "son" * n).lower() not in taken)
        spelt = [next(names) if word.is_opaque else word.text for word in found]
        self.keys = [word.lower().replace("’", "'") for word in spelt]

        plain = "".join(" " * self._is_apart(index) + word for index, word in enumerate(spelt))
        shown = plain.lower() if habits.is_lower_cased else plain
        self.shown = tokenised(shown) if habits.is_tokenised else shown
        self.restores_case = habits.is_lower_cased and self.source != self.source.lower()
        self.restores_spacing = habits.is_tokenised and (self.restores_case or self.shown != shown)

    def veiled(self) -> Passage:
        """With a stand-in for every protected thing, for a policy that cannot leave "Bad Homburg" alone."""
        found, offset = [], self.words[0].start
        for group, members in groupby(self.words, lambda word: word.group):
            run = list(members)
            start, end = run[0].start, run[-1].end
            found += (
                run if group is None else [Word(start, end, self.source[start - offset : end - offset], True, group)]
            )
        return self._again(found)

    def accept(self, answer: str) -> str | None:
        """The answer as the user would have written it, or None if it loses what must be kept."""
        matches, keys = list(WORD.finditer(answer)), words(answer)
        wants_no_stop = self.is_open or (self.restores_spacing and self.keys[-1].isalnum())
        if wants_no_stop and keys[-1:] == ["."] != self.keys[-1:]:
            matches, keys = matches[:-1], keys[:-1]
        invents = any(key == "|" or key[0].isdigit() for key in set(keys) - set(self.keys))
        if invents or len(keys) < max(1, SHORTEST_SHARE * len(self.keys)):
            return None
        if self.shown == self.source and not self.continues and all(word.group is None for word in self.words):
            return answer[: matches[-1].end()]

        alignment = Alignment(self.keys, keys)
        if not alignment.keeps(self.words) or (markup := alignment.markup(self.gaps)) is None:
            return None
        origins = alignment.origins
        written = self._spelling(matches[0][0], origins[0], opens=True)
        for place in range(1, len(keys)):
            is_spaced = matches[place].start() > matches[place - 1].end()
            gap = self._gap(is_spaced, keys[place - 1], keys[place], origins[place - 1], origins[place])
            if place in markup:
                gap = markup[place] + gap * (" " not in markup[place])
            written += gap + self._spelling(matches[place][0], origins[place], keys[place - 1] in (".", "!", "?"))
        return written

    def _is_apart(self, index: int) -> bool:
        """Whether the policy sees a space before this word."""
        if index == 0 or index == len(self.words):
            return index > 0
        gap, pair = self.gaps[index], self.words[index - 1 : index + 1]
        would_merge = self.keys[index - 1].isalnum() and self.keys[index].isalnum()
        return gap != gap.strip() or (would_merge and bool(gap or pair[0].is_opaque or pair[1].is_opaque))

    def _gap(self, is_spaced: bool, previous: str, key: str, before: int | None, origin: int | None) -> str:
        """The space between two words of the answer, of which `before` and `origin` are the origins."""
        if origin is not None and before == origin - 1:
            is_guarded = self.words[origin].group is not None or self.words[origin - 1].group is not None
            if self.restores_spacing or is_guarded or is_spaced == self._is_apart(origin):
                return "" if self.gaps[origin].strip() else self.gaps[origin]
        if not self.restores_spacing:
            return " " * is_spaced
        # A quotation mark leans the way that it did in the source.
        closes = CLOSING.fullmatch(key) or (key in "\"”'" and origin and not self._is_apart(origin))
        opens = previous in "($" or (previous in "\"“'" and before is not None and not self._is_apart(before + 1))
        return " " * (is_spaced and not closes and not opens)

    def _spelling(self, word: str, origin: int | None, opens: bool) -> str:
        known = None if origin is None else self.words[origin]
        if known and known.group is not None:
            return known.text
        opened_source = origin == 0 and self.words[0].text.istitle() and self.keys[0] != "i"  # Hence its capital.
        if known and (known.text.replace("’", "'") == word or (self.restores_case and not opened_source)):
            word = known.text
        elif self.restores_case and (word == "i" or self.source.isupper()):
            word = word.upper()
        if opens and self.restores_case and self.source[0].isupper():
            return word[0].upper() + word[1:]
        if opens and self.continues and self.source[0].islower() and word != "I":
            return word[0].lower() + word[1:]
        return word
