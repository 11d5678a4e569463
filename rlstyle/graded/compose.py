"""Rewriting along a scale. One answer of a policy moves little, so a ladder is built from the edits in many."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from rlstyle.graded.grader import Grader
from rlstyle.rewards.meaning import Nli
from rlstyle.search import Writer
from rlstyle.text.edits import Edit, applied, edits_between
from rlstyle.words import normalise

DRAWS, MOST_TRIED, MOST_EDITS = 16, 20, 3
REMEMBERED = 10_000  # Ladders, so that another strength of the same text costs little.
LEAST_GAIN = 0.2  # In steps of the scale. Less is noise.
LEAST_MEANING = 0.5  # Mutual entailment with the source.


@dataclass
class _Ladder:
    source: str
    grade: float  # Of its top rung.
    untried: list[Edit]
    taken: list[Edit] = field(default_factory=list)
    rungs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Composer:
    """A writer whose best answers are the rungs of a ladder, from the top down."""

    writer: Writer
    grader: Grader
    nli: Nli | None
    target: int
    _rungs: dict[str, list[str]] = field(default_factory=dict)

    def best(self, texts: Sequence[str]) -> list[list[str]]:
        if len(self._rungs) > REMEMBERED:
            self._rungs.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._rungs]:
            self._rungs.update(zip(new, self._climb(new), strict=True))
        return [[*reversed(self._rungs[text]), text] for text in texts]

    def milder(self, texts: Sequence[str]) -> list[list[str]]:
        return [answers[1:] for answers in self.best(texts)]

    def others(self, texts: Sequence[str], count: int) -> list[list[str]]:
        return self.writer.others(texts, count)

    def unedited(self, texts: Sequence[str]) -> list[list[str]]:
        return self.writer.unedited(texts)

    def _climb(self, texts: list[str]) -> list[list[str]]:
        """Edits are tried in turn, those of the likeliest answer first. Each must go further, and keep the meaning."""
        writer, step = self.writer, self.grader.scale.sign(self.target) * self.grader.scale.step
        found = zip(writer.best(texts), writer.milder(texts), writer.others(texts, DRAWS), strict=True)
        ladders = []
        for text, grade, groups in zip(texts, self.grader(texts), found, strict=True):
            offered = dict.fromkeys(edit for answer in chain(*groups) for edit in edits_between(text, answer))
            ladders.append(_Ladder(text, grade, list(offered)[:MOST_TRIED]))
        while climbing := [ladder for ladder in ladders if ladder.untried and len(ladder.taken) < MOST_EDITS]:
            edits = [ladder.untried.pop(0) for ladder in climbing]
            tries = [applied(each.source, [*each.taken, edit]) for each, edit in zip(climbing, edits, strict=True)]
            rows = zip(climbing, edits, tries, self.grader(tries), strict=True)
            higher = [row for row in rows if (row[3] - row[0].grade) / step > LEAST_GAIN]
            meanings = self._meanings([row[0].source for row in higher], [row[2] for row in higher])
            for (ladder, edit, text, grade), meaning in zip(higher, meanings, strict=True):
                if meaning > LEAST_MEANING:
                    ladder.grade, ladder.untried = grade, [other for other in ladder.untried if not edit.touches(other)]
                    ladder.taken.append(edit)
                    ladder.rungs.append(text)
        return [ladder.rungs for ladder in ladders]

    def _meanings(self, sources: list[str], rewrites: list[str]) -> list[float]:
        if not (self.nli and sources):
            return [1] * len(sources)
        return self.nli.mutual_entailment(list(map(normalise, sources)), list(map(normalise, rewrites)))
