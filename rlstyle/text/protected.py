"""A line's words, and what among them a rewrite must keep."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from rlstyle.text.habits import Habits
from rlstyle.words import WORD

MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
NUMBER = r"\d+(?:[.,:/-]\d+)*+\w*"
SUFFIX = (
    "com|org|net|io|gov|edu|co|uk|de|py|js|ts|json|ya?ml|toml|txt|md|html?|csv|pdf|docx?|xlsx?|png|jpe?g|sh|exe|zip"
)
# The model never sees markup, sees a stand-in for what is opaque, and sees what is kept as it is.
SPECIAL = regex.compile(
    rf"""
    (?P<opaque>
        (?P<ticks>`++)(?:(?!'')[^`]){{1,2000}}+(?P=ticks)
      | <?(?:\b[a-zA-Z]{{2,10}}://|\bwww\.)(?:[^\s<>()"]|\([^\s()]{{0,200}}\))*(?<![.,;:!?'*_])>?
      | <?(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+>?
      | (?<!\w)[@\#]\w+(?:[.-]\w+)*
      | \$?\{{(?:[^{{}}]{{0,200}}|\{{[^{{}}]{{0,200}}\}})\}} | \$[A-Z_]{{2,}}\b
      | (?<!\d)%(?:\(\w+\)|\d\$)?[-+\d.]{{0,6}}[sdifrx]\b
      | (?<![\w/<.])(?:~|\.\.?)?/\w[\w./-]*(?<!\.) | \b[A-Za-z]:\\[\w.\\-]*(?<!\.)
      | (?<![\w./-])(?:[\w./-]{{1,200}}\.(?:{SUFFIX})\b(?:/[\w./?=&%\#-]*(?<![.?]))?|[\w.-]++(?:/[\w.-]*\w){{2,}})
      | (?<![\w-])--[a-z][\w-]+ | \b[^\W_]++(?:_[^\W_]++)+ | \b\w{{40,}} | (?<!\S)[!-~]{{100,}} | &\#?\w{{1,8}};
    ) | (?P<markup>
        </?[a-zA-Z][\w:-]*+(?:\s[^<>]{{0,2000}})?/?> | <!--.{{0,2000}}?-->
      | !?\[(?=[^\[\]]{{0,500}}\][(\[]) | \](?:\((?:[^()]|\([^()]{{0,200}}\)){{0,2000}}\)|\[[^\[\]]{{0,200}}\])
      | \[\^\w+\]
      | (?=[\p{{Extended_Pictographic}}\p{{Regional_Indicator}}]|[\d\#*]\uFE0F?\u20E3)\X | \\$
    ) | (?P<kept>
        (?<!\w)(?:{NUMBER}\s(?:of\s)?{MONTH}|{MONTH}\s{NUMBER}|(?:(?<!\S)[-+])?\p{{Sc}}?{NUMBER}(?:%|\p{{Sc}})?)
    )""",
    regex.VERBOSE,
)
EMPHASIS = regex.compile(r"(?<![\w*])(\*{1,3}|_{1,2}|~~)(?=[^\s*_])(?:(?!\1).){1,1000}+(?<=\S)(\1)(?![\w*])")
NOTHING_SPECIAL = regex.compile(r"[a-z ,!?']*[ .]*")  # Most lines of a lower-cased corpus, at a glance.


@dataclass(slots=True, eq=False)
class Word:
    start: int
    end: int
    text: str
    is_opaque: bool = False
    group: int | None = None  # The words of one protected thing share a number.


@dataclass(frozen=True)
class Protection:
    habits: Habits
    source_style: int
    is_ordinary: Callable[[str], bool]  # Whether a lower-cased word is a usual one, and so less likely a name.
    terms: Sequence[str] = ()

    def words(self, text: str) -> list[Word]:
        """Markup is left in the gaps between them."""
        found: list[Word] = []
        position = 0
        for start, end, kind in [*self._spans(text), (len(text), len(text), "markup")]:
            found += _plain(text, position, start)
            if kind == "opaque":
                found.append(Word(start, end, text[start:end], True, start))
            elif kind == "kept":
                found += _plain(text, start, end, start)
            position = end
        return found if text.isascii() and not self.habits.is_foreign("a") else self._join_foreign(found, text)

    def mark_names(self, sentence: list[Word]) -> None:
        spelt = [word for word in sentence if word.text[0].isalpha() and not word.is_opaque and word.text != "I"]
        capitalised = {word for word in spelt if word.text != word.text.lower()}
        # In a title or a shout, capitals say little.
        is_title = len(capitalised) > max(2, 0.7 * len(spelt))
        is_shout = is_title and all(word.text.isupper() for word in capitalised)
        for word in capitalised:
            lower, is_first = word.text.lower(), word is spelt[0] and sentence[0].text != "I"
            is_style = (is_title or word.text.isupper()) and lower in self.habits.markers[self.source_style]
            is_expected = (is_shout or (is_first and word.text.istitle())) and self.is_ordinary(lower)
            if word.group is None and not is_style and not is_expected:
                word.group = word.start
        for first, second in pairwise(sentence):
            if first in capitalised and second in capitalised and None not in (first.group, second.group):
                second.group = first.group if second.group == second.start else second.group

    def _spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """In order. Of two that overlap, the earlier or else the longer one counts."""
        spans: list[tuple[int, int, str]] = []
        if not NOTHING_SPECIAL.fullmatch(text):
            spans += [(match.start(), match.end(), str(match.lastgroup)) for match in SPECIAL.finditer(text)]
            for match in EMPHASIS.finditer(text):
                if match[0] in self.habits.common:  # The corpus's own placeholder, such as "_num_".
                    spans.append((match.start(), match.end(), "kept"))
                else:
                    spans += [(match.start(side), match.end(side), "markup") for side in (1, 2)]
        if self.terms:
            terms = regex.finditer(r"(?i)(?:\b|(?=\W))\L<terms>(?:\b|(?<=\W))", text, terms=self.terms)
            spans += [(match.start(), match.end(), "kept") for match in terms]
        position = 0
        for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= position:
                yield start, (position := end), kind

    def _join_foreign(self, found: list[Word], text: str) -> list[Word]:
        joined: list[Word] = []
        for word in found:
            is_foreign = not word.is_opaque and self.habits.is_foreign(word.text)
            last = joined[-1] if joined else None
            is_attached = bool(last and last.end == word.start and regex.match(r"\p{M}", word.text))
            if last and last.is_opaque and self.habits.is_foreign(last.text) and (is_foreign or is_attached):
                last.end, last.text = word.end, text[last.start : word.end]
            else:
                joined.append(Word(word.start, word.end, word.text, True, word.start) if is_foreign else word)
        return joined


def _plain(text: str, start: int, end: int, group: int | None = None) -> list[Word]:
    return [Word(start + m.start(), start + m.end(), m[0], False, group) for m in WORD.finditer(text[start:end])]
