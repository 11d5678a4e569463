"""A document's odd sentences, and the document with them mended. Every other character stays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlstyle.guide import Guide
from rlstyle.search import Outcome
from rlstyle.text.cutting import statements
from rlstyle.text.protected import Protection
from rlstyle.unify.outliers import flagged, oddness


@dataclass(frozen=True)
class Finding:
    line: int  # From 1.
    text: str
    score: float  # The probability that it is not in the majority's style.
    rewrite: str | None  # None if none was asked for, or none was found.


@dataclass(frozen=True)
class Unified:
    text: str
    majority: str | None  # None if no style clearly has it.
    findings: list[Finding]


def unify(
    text: str,
    styles: Sequence[str],
    guide: Guide,
    protection: Callable[[int], Protection],
    mend: Callable[[list[Outcome], int, list[str]], None] | None,
) -> Unified:
    """`protection` is for text in a given style, and `mend` settles outcomes in one, given examples of it."""
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = text.removeprefix(mark).split("\n")
    found = list(statements(lines, protection(0)))
    majority, scores = oddness(guide.log_odds([passage.shown for _, passage in found]))
    is_odd = flagged(scores, guide.habits.alarm)
    rows = is_odd.nonzero()[0].tolist()
    if majority == 0 and rows and mend:  # Which capitals are names depends on the sentence's style.
        again = {(number, each.start, each.end): each for number, each in statements(lines, protection(1))}
        found = [(number, again.get((number, each.start, each.end), each)) for number, each in found]
    outcomes = [Outcome(found[row][1], found[row][1].source) for row in rows]
    if mend and majority is not None and outcomes:
        mend(outcomes, majority, [found[row][1].shown for row in (~is_odd).nonzero()[0]])

    findings = []
    for row, outcome in reversed(list(zip(rows, outcomes, strict=True))):
        number, passage = found[row]
        lines[number] = lines[number][: passage.start] + outcome.text + lines[number][passage.end :]
        rewrite = outcome.text if outcome.status == "rewritten" else None
        findings.append(Finding(number + 1, passage.source, round(float(scores[row]), 4), rewrite))
    return Unified(mark + "\n".join(lines), None if majority is None else styles[majority], findings[::-1])
