"""Finding, for each passage, a rewrite that keeps all that it must."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, Protocol

from rlstyle.guide import Guide
from rlstyle.rewards.panel import Reward, Rollouts
from rlstyle.text.edits import less_one_edit
from rlstyle.text.passage import Passage
from rlstyle.words import normalise

FURTHER_TRIES = 4
SAME_MEANING = 0.5

# A line has the first of these that any of its passages has.
Status = Literal["kept", "rewritten", "already", "unchanged", "skipped"]


class Writer(Protocol):
    """A trained model of any method, writing one style. Each text gets a list of answers, the likeliest first."""

    def best(self, texts: Sequence[str]) -> list[list[str]]: ...

    def others(self, texts: Sequence[str], count: int) -> list[list[str]]: ...

    def milder(self, texts: Sequence[str]) -> list[list[str]]: ...

    def unedited(self, texts: Sequence[str]) -> list[list[str]]:
        """At strength 0, where that is not simply the source."""


@dataclass(eq=False)
class Outcome:
    passage: Passage
    text: str
    status: Status = "kept"
    answer: str = ""  # As the policy wrote it.
    before: float | None = None
    after: float | None = None

    def settle(self, answer: str, text: str) -> None:
        self.answer, self.text = answer, text
        self.status = "unchanged" if text == self.passage.source else "rewritten"


class Offer(NamedTuple):
    outcome: Outcome
    answer: str
    text: str  # As the user would have written it.


@dataclass(frozen=True)
class Search:
    writer: Writer
    guide: Guide
    target: int
    best_of: int = 1
    reranker: Reward | None = None
    must_land: bool = False  # Whether an answer has to be in the target style.

    def run(self, waiting: list[Outcome]) -> None:
        """Where the best answer loses something: without the faulty edit, with more stand-ins, and then others."""
        answers = asked(self.writer.best, waiting)
        if self.best_of > 1:
            answers += asked(partial(self.writer.others, count=self.best_of - 1), waiting)
        waiting = self._settle_or_trim(waiting, answers)
        shown = [outcome.passage.shown for outcome in waiting]
        for outcome in waiting:
            outcome.passage = outcome.passage.veiled()
        veiled = [outcome for outcome, old in zip(waiting, shown, strict=True) if outcome.passage.shown != old]
        waiting = self._settle(waiting, asked(self.writer.best, veiled))
        self._settle_or_trim(waiting, asked(partial(self.writer.others, count=FURTHER_TRIES), waiting))

    def choose(self, offers: Sequence[Offer]) -> None:
        """Settle each outcome on its first offer that is no contradiction. Later ones are not even read."""
        while offers:
            firsts = list({offer.outcome: offer for offer in reversed(offers)}.values())
            reversals = self.guide.contradictions([(offer.outcome.passage.shown, offer.answer) for offer in firsts])
            refused = {}
            for outcome, answer, text in firsts:
                if (outcome.passage.shown, answer) in reversals:
                    refused[outcome] = answer
                else:
                    outcome.settle(answer, text)
            offers = [offer for offer in offers if refused.get(offer.outcome, offer.answer) != offer.answer]

    def _settle_or_trim(self, waiting: list[Outcome], answers: list[tuple[Outcome, str]]) -> list[Outcome]:
        """Where no answer will do, each is tried with one of its edits undone."""
        waiting = self._settle(waiting, answers)
        faulty = [(each, answer) for each, answer in answers if each.status == "kept"]
        return self._settle(waiting, [(e, y) for e, answer in faulty for y in less_one_edit(e.passage.shown, answer)])

    def _settle(self, waiting: list[Outcome], answers: list[tuple[Outcome, str]]) -> list[Outcome]:
        """Take the likeliest or most rewarded answers, and return the outcomes that are still without one."""
        offers = acceptable(answers)
        if self.must_land:
            offers = self._landed(offers)
        if self.reranker and offers:
            sources = [offer.outcome.passage.shown for offer in offers]
            rewards = self.reranker(Rollouts(sources, [offer.answer for offer in offers], self.target))
            offers = [offers[row] for row in sorted(range(len(offers)), key=lambda row: -rewards[row])]
        self.choose(offers)
        return [outcome for outcome in waiting if outcome.status == "kept"]

    def _landed(self, offers: list[Offer]) -> list[Offer]:
        """Where styles say the same, a sample that lands has often got there by saying something else."""
        odds = self.guide.log_odds([offer.answer for offer in offers])
        offers = [offer for offer, each in zip(offers, odds, strict=True) if (each > 0) == bool(self.target)]
        if not (self.guide.nli and offers):
            return offers
        sources = [normalise(offer.outcome.passage.shown) for offer in offers]
        kept = self.guide.nli.mutual_entailment(sources, [normalise(offer.answer) for offer in offers])
        return [offer for offer, each in zip(offers, kept, strict=True) if each > SAME_MEANING]


def asked(write: Callable[[list[str]], list[list[str]]], outcomes: Sequence[Outcome]) -> list[tuple[Outcome, str]]:
    groups = write([outcome.passage.shown for outcome in outcomes]) if outcomes else []
    return [(outcome, answer) for outcome, answers in zip(outcomes, groups, strict=True) for answer in answers]


def acceptable(answers: Sequence[tuple[Outcome, str]]) -> list[Offer]:
    return [Offer(each, answer, text) for each, answer in answers if (text := each.passage.accept(answer)) is not None]
