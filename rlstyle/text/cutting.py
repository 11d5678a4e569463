"""Cutting prose into passages like those that a policy was trained on."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from rlstyle.text.habits import sentences
from rlstyle.text.markdown import Markdown, Prose
from rlstyle.text.passage import Passage
from rlstyle.text.protected import Protection, Word

PAUSES = frozenset(",;:—–、，；")
UNSPACED_SCRIPTS = "\u3000"  # Chinese and Japanese, and their punctuation, begin here.
CONJUNCTIONS = frozenset({"and", "but", "or", "because", "so", "while", "when", "although", "which"})


def passages(line: str, prose: Prose, protection: Protection) -> Iterator[Passage]:
    """Their words' places count from the start of `prose`. What lies between two passages is never touched."""
    text, habits = line[prose.start : prose.end], protection.habits
    words = protection.words(text)
    starts = [word.start for word in words]
    ends = {bisect_left(starts, end) for end in accumulate(map(len, sentences(text)))}
    cuts = [0, *sorted(cut for cut in ends if 0 < cut < len(words) and _may_cut(words, cut)), len(words)]
    units: list[list[Word]] = []
    joined = 0
    for sentence in (words[start:end] for start, end in pairwise(cuts) if start < end):
        protection.mark_names(sentence)
        if 0 < joined < habits.sentences and _size(units[-1] + sentence) <= habits.max_words:
            units[-1], joined = units[-1] + sentence, joined + 1
        else:
            units.append(sentence)
            joined = 1
    for unit in units:
        parts = list(_shortened(unit, habits.max_words))
        for part in parts:
            if _is_rewritable(part, prose, protection):
                is_open = prose.is_label or part is not parts[-1]
                yield Passage(text, prose.start, part, habits, is_open, continues=part is not parts[0])


def statements(lines: Iterable[str], protection: Protection) -> Iterator[tuple[int, Passage]]:
    """A document's passages by line, less its headings and table cells, which are seldom sentences."""
    markdown = Markdown()
    for number, line in enumerate(line.removesuffix("\r") for line in lines):
        for prose in markdown.prose(line):
            yield from ((number, each) for each in passages(line, prose, protection) if not prose.is_label)


def _shortened(words: list[Word], limit: int) -> Iterator[list[Word]]:
    """Halves, cut near the middle: at a pause, else before a conjunction, else anywhere."""
    middle = range(len(words) // 5 + 1, len(words) * 4 // 5) if _size(words) > limit else range(0)
    if not (cuts := [cut for cut in middle if _may_cut(words, cut)]):
        yield words
        return

    def awkwardness(cut: int) -> tuple[bool, bool, int]:
        return not _is_pause(words[cut - 1]), words[cut].text not in CONJUNCTIONS, abs(2 * cut - len(words))

    cut = min(cuts, key=awkwardness)
    yield from _shortened(words[: cut - _is_pause(words[cut - 1])], limit)
    yield from _shortened(words[cut + (words[cut].text in CONJUNCTIONS) :], limit)


def _is_pause(word: Word) -> bool:
    return word.text in PAUSES and word.group is None


def _may_cut(words: list[Word], cut: int) -> bool:
    before, after = words[cut - 1], words[cut]
    is_spaced = before.end < after.start or before.text >= UNSPACED_SCRIPTS
    return is_spaced and (before.group is None or before.group != after.group)


def _is_rewritable(words: list[Word], prose: Prose, protection: Protection) -> bool:
    habits, seen = protection.habits, [word.text.lower() for word in words if not word.is_opaque]
    foreign = sum(len(word.text) for word in words if word.is_opaque and habits.is_foreign(word.text))
    # A policy has to put its style somewhere, and would turn the heading "Soup" into "Great soup".
    is_plain_label = prose.is_label and habits.markers[protection.source_style].isdisjoint(seen)
    return any(word[0].isalpha() for word in seen) and foreign <= sum(map(len, seen)) and not is_plain_label


def _size(words: list[Word]) -> int:
    """A protected thing counts as one word."""
    return len({word.start if word.group is None else word.group for word in words})
