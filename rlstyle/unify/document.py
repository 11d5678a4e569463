"""A document's odd sentences, and the document with them mended. Every other character stays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlstyle.guide import Guide
from rlstyle.search import Outcome
from rlstyle.text.cutting import statements
from rlstyle.text.protected import Protection
from rlstyle.unify.outliers import flagged, oddness
from rlstyle.unify.strays import find_stray, mark


@dataclass(frozen=True)
class Finding:
    line: int  # From 1.
    text: str
    score: float  # From 0 to 1. Higher is odder.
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
    bom = "\ufeff" * text.startswith("\ufeff")
    lines = text.removeprefix(bom).split("\n")
    found = list(statements(lines, protection(0)))
    majority, scores = oddness(guide.log_odds([passage.shown for _, passage in found]))
    is_odd = flagged(scores, guide.habits.alarm)
    if stray := majority is not None and not is_odd.any() and find_stray([each for _, each in found], guide.habits):
        is_odd[stray.row], scores[stray.row] = True, stray.score
    rows = is_odd.nonzero()[0].tolist()
    if majority == 0 and rows and mend:  # Which capitals are names depends on the sentence's style.
        again = {(number, each.start, each.end): each for number, each in statements(lines, protection(1))}
        found = [(number, again.get((number, each.start, each.end), each)) for number, each in found]
    outcomes = [Outcome(found[row][1], found[row][1].source) for row in rows]
    if mend and stray and stray.rewrite:
        outcomes[0].settle(stray.rewrite, stray.rewrite)
    elif mend and majority is not None and outcomes:
        mend(outcomes, majority, [found[row][1].shown for row in (~is_odd).nonzero()[0]])
        first, marked = outcomes[0], guide.habits.marked
        if stray and mark(first.text, marked) >= mark(first.passage.shown, marked):  # The cause is still there.
            first.settle("", first.passage.source)

    findings = []
    for row, outcome in reversed(list(zip(rows, outcomes, strict=True))):
        number, passage = found[row]
        lines[number] = lines[number][: passage.start] + outcome.text + lines[number][passage.end :]
        rewrite = outcome.text if outcome.status == "rewritten" else None
        findings.append(Finding(number + 1, passage.source, round(float(scores[row]), 4), rewrite))
    return Unified(bom + "\n".join(lines), None if majority is None else styles[majority], findings[::-1])
