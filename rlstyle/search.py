"""Finding, for each passage, a rewrite that keeps all that it must."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple
from zlib import crc32

from rlstyle.graded.cues import cued
from rlstyle.guide import Guide
from rlstyle.policy.policy import Snapshot
from rlstyle.rewards.panel import Reward, Rollouts
from rlstyle.text.edits import less_one_edit
from rlstyle.text.passage import Passage

MAX_TOKENS = 512  # In a passage, which only unbroken junk reaches.
FURTHER_TRIES, TEMPERATURE = 4, 0.8

# A line has the first of these that any of its passages has.
Status = Literal["kept", "rewritten", "already", "unchanged", "skipped"]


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
    model: Snapshot
    guide: Guide
    target: int
    best_of: int = 1
    reranker: Reward | None = None

    def run(self, waiting: list[Outcome]) -> None:
        """Greedily. Where that loses something: without the faulty edit, with more stand-ins, and by sampling."""
        answers = [*self.answers(waiting), *self.answers(waiting, self.best_of - 1, TEMPERATURE)]
        waiting = self._settle(waiting, answers)
        faulty = [(each, answer) for each, answer in answers if each.status == "kept"]
        waiting = self._settle(
            waiting, [(e, y) for e, answer in faulty for y in less_one_edit(e.passage.shown, answer)]
        )
        shown = [outcome.passage.shown for outcome in waiting]
        for outcome in waiting:
            outcome.passage = outcome.passage.veiled()
        veiled = [outcome for outcome, old in zip(waiting, shown, strict=True) if outcome.passage.shown != old]
        waiting = self._settle(waiting, list(self.answers(veiled)))
        self._settle(waiting, list(self.answers(waiting, FURTHER_TRIES, TEMPERATURE)))

    def answers(
        self, outcomes: Sequence[Outcome], draws: int = 1, temperature: float = 0, steps: int = 0
    ) -> Iterator[tuple[Outcome, str]]:
        """Each one's finished samples, the likeliest first."""
        if not (outcomes and draws):
            return
        codec = self.model.codec
        rows = zip(outcomes, codec.sources([cued(each.passage.shown, steps) for each in outcomes]), strict=True)
        fitting = [(outcome, ids) for outcome, ids in rows if len(ids) <= min(MAX_TOKENS, codec.max_positions)]
        numbers = [crc32(outcome.passage.shown.encode()) for outcome, _ in fitting]  # The same among any neighbours.
        groups = self.model.sample([ids for _, ids in fitting], draws, temperature, numbers=numbers)
        for (outcome, _), samples in zip(fitting, groups, strict=True):
            ranked = sorted(samples, key=lambda sample: -sample.log_prob)
            for answer in codec.decode([sample.tokens for sample in ranked if sample.tokens[-1] == codec.end]):
                yield outcome, answer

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

    def _settle(self, waiting: list[Outcome], answers: list[tuple[Outcome, str]]) -> list[Outcome]:
        """Take the likeliest or most rewarded answers, and return the outcomes that are still without one."""
        offers = acceptable(answers)
        if self.reranker and offers:
            sources = [offer.outcome.passage.shown for offer in offers]
            rewards = self.reranker(Rollouts(sources, [offer.answer for offer in offers], self.target))
            offers = [offers[row] for row in sorted(range(len(offers)), key=lambda row: -rewards[row])]
        self.choose(offers)
        return [outcome for outcome in waiting if outcome.status == "kept"]


def acceptable(answers: Sequence[tuple[Outcome, str]]) -> list[Offer]:
    return [Offer(each, answer, text) for each, answer in answers if (text := each.passage.accept(answer)) is not None]
