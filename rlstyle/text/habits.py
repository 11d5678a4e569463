"""What a run's training text was like, which is all that its policies know."""

import re
import unicodedata
from collections import Counter
from functools import cache
from itertools import batched
from statistics import median_low

from pydantic import BaseModel
from sentencex import segment

from rlstyle.words import words

LINES_READ = 20_000  # Of each style.
RARE_EXCEPTIONS = 0.02
COMMON_WORDS = 5000
MARKER_RATIO = 3
# Where tokenised text has a space and ordinary text has none.
JOINT = re.compile(
    r"""(?<=[a-z])(?=n't\b|'(?:s|m|d|ll|re|ve)\b)
      | (?<=[^\s.])(?=\.+["”')!?]*$)
      | (?<=\S)(?=[!?;)%"”]|[,:](?!\d))
      | (?<=[($"“])(?=\S)""",
    re.IGNORECASE | re.VERBOSE,
)


class Habits(BaseModel):
    """The defaults suit ordinary cased text."""

    is_lower_cased: bool = False
    is_tokenised: bool = False
    max_words: int = 40
    sentences: int = 1  # In a usual line.
    scripts: set[str] | None = None
    common: set[str] = set()
    markers: list[set[str]] = [set(), set()]  # For each style, words that are far likelier in it.
    certainty: list[float] = [1, 1]  # For each style, the classifier's probability above which text is in it already.
    calibration: tuple[float, float] = (1, 0)  # The slope and offset that make its log-odds true on dev text.
    is_opposed: bool = False  # Whether the styles say opposite things.
    alarm: float = 0.5  # The probability of being odd above which a document's oddest sentence is flagged.
    marked: dict[str, float] = {}  # Rare words that mark some style, and how strongly.
    marked_alarm: float = 1  # The lead in such words above which a sentence is flagged.

    @staticmethod
    def of(train: list[list[str]]) -> Habits:
        train = [lines[:: 1 + len(lines) // LINES_READ] for lines in train]
        lines = train[0] + train[1]
        rows = [[words(line) for line in each] for each in train]
        lengths = sorted(len(row) for each in rows for row in each)
        counts = [Counter(word for row in each for word in row) for each in rows]
        letters = Counter(map(script, filter(str.isalpha, "".join(lines))))

        def rate(style: int, word: str) -> float:
            return counts[style][word] * min(map(len, train)) / len(train[style]) + 1

        return Habits(
            is_lower_cased=sum(line != line.lower() for line in lines) < RARE_EXCEPTIONS * len(lines),
            is_tokenised=sum(line != tokenised(line) for line in lines) < 5 * RARE_EXCEPTIONS * len(lines)
            and any(line.endswith(" .") for line in lines),
            max_words=max(12, lengths[len(lengths) * 99 // 100] * 5 // 4),
            sentences=max(1, median_low(len(sentences(line)) for line in lines)),
            scripts={name for name, count in letters.items() if count > letters.total() / 1000},
            common={word for word, count in (counts[0] + counts[1]).most_common(COMMON_WORDS) if count > 1},
            markers=[{w for w in counts[s] if rate(s, w) >= MARKER_RATIO * rate(1 - s, w)} for s in (0, 1)],
        )

    def is_foreign(self, word: str) -> bool:
        return self.scripts is not None and word[0].isalpha() and script(word[0]) not in self.scripts


@cache
def script(letter: str) -> str:
    return unicodedata.name(letter, "?").split()[0]


def tokenised(text: str) -> str:
    return JOINT.sub(" ", re.sub(r"(?<=\w)’(?=\w)", "'", text))


def pieces_within(text: str, max_words: int) -> list[str]:
    """The text whole if it is short, or else its sentences, cut where they are still too long."""
    units = [text] if len(text.split()) <= max_words else sentences(text)
    rows = [unit.split() for unit in units]
    return [" ".join(piece) for row in rows for piece in batched(row, max_words, strict=False)]


def sentences(text: str) -> list[str]:
    return segment("en", text)  # The language decides only which abbreviations are known.
