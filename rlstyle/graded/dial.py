"""Rewriting to a degree. Every setting chooses from the same candidates, so more is never graded as less."""

from collections.abc import Callable, Sequence

from rlstyle.search import Offer, Outcome, Search, acceptable, asked
from rlstyle.text.edits import partly_edited

Goal = Callable[[float, float], float]  # From the source's grade and the full rewrite's.


def turn(search: Search, outcomes: Sequence[Outcome], goal: Goal) -> None:
    """Move fully rewritten outcomes to whichever candidate is graded nearest to the goal.

    Those are the source, the rewrite, parts of its edits and the model's milder answers.
    """
    outcomes = [outcome for outcome in outcomes if outcome.answer]
    ends = [Offer(each, each.passage.shown, each.passage.source) for each in outcomes]
    ends += [Offer(each, each.answer, each.text) for each in outcomes]
    answers = asked(search.writer.milder, outcomes)
    answers += [(each, part) for each in outcomes for part in partly_edited(each.passage.shown, each.answer)]
    offers = ends + acceptable(answers)
    grades = search.guide.grades([offer.answer for offer in offers])
    goals = {each: goal(grades[row], grades[len(outcomes) + row]) for row, each in enumerate(outcomes)}
    # Halfway between the source and its only rewrite, the rewrite wins, whatever the rounding.
    misses = [
        (round(abs(grade - goals[offer.outcome]), 6), offer.text == offer.outcome.passage.source)
        for offer, grade in zip(offers, grades, strict=True)
    ]
    search.choose([offers[row] for row in sorted(range(len(offers)), key=misses.__getitem__)])
