"""Candidate rewrites that drop the source's asides, such as "Thanks!", and borrow one from the other style.

Where two styles say the same, much of their difference lies in such phrases, and changing a word only does harm.
"""

import re
from collections import Counter
from random import Random

from rlstyle.rewards.lexicon import Lexicon
from rlstyle.words import words

# Up to four words, set off by punctuation.
OPENING = re.compile(r"(?:[^\W\d][\w']* ){0,3}[^\W\d][\w']* ?[,.!?]+ (?=\S)")
CLOSING = re.compile(r"(?<=[.!?]) (?:[^\W\d][\w']* ){0,3}[^\W\d][\w']* ?[.!?]+$")
TELLING = 0.6  # The least sum of an aside's leanings.


class Asides:
    def __init__(self, lexicon: Lexicon, lines: list[str], target: int, random: Random) -> None:
        """`lines` are in the target style."""
        self.lexicon, self.leaning, self.seed = lexicon, lexicon.leaning(target).tolist(), random.random()
        found = Counter(match[0] for line in lines for match in (OPENING.match(line), CLOSING.search(line)) if match)
        stock = {aside: count for aside, count in found.items() if count > 1 and self._lean(aside) > TELLING}
        # "Thanks!" and "Thanks a lot." count as one, and the commonest are held back, or one would be on every line.
        kin = Counter(words(aside)[0] for aside, count in stock.items() for _ in range(count))
        self.stock = {aside: count / kin[words(aside)[0]] ** 0.5 for aside, count in stock.items()}

    def __call__(self, text: str, draws: int, source: str) -> list[str]:
        """Sources that open alike get the same asides. A policy could not learn chance, and would keep only one."""
        bare, random = text, Random(f"{self.seed} {words(source)[0]}")
        for find in (OPENING.match, CLOSING.search):
            if (match := find(bare)) and self._lean(match[0]) < -TELLING:
                bare = bare[: match.start()] + bare[match.end() :]
        bare = bare[0].upper() + bare[1:] if text[0].isupper() else bare
        asides = random.choices(list(self.stock), list(self.stock.values()), k=draws) if self.stock else []
        return list(dict.fromkeys([bare] * bool(draws) + [_joined(aside, bare) for aside in asides]))

    def _lean(self, text: str) -> float:
        return sum(self.leaning[word] for word in self.lexicon.ids(text))


def _joined(aside: str, text: str) -> str:
    if aside.startswith(" "):
        return text + aside
    runs_on = aside.endswith(", ") and re.match(r"[A-Z][a-z]", text)
    return aside + (text[0].lower() + text[1:] if runs_on else text)
