"""The trained model, as users call it."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Literal, get_args
from zlib import crc32

from rlstyle.errors import UserError
from rlstyle.guide import Guide
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision, default_device, inference_precision, supported
from rlstyle.policy.policy import Policy, Snapshot
from rlstyle.rewards.panel import Reward, Rollouts
from rlstyle.run import Run, policy_file
from rlstyle.text.cutting import passages
from rlstyle.text.markdown import Markdown
from rlstyle.text.passage import Passage
from rlstyle.text.protected import Protection

MAX_CHARACTERS = 100_000  # In a line.
MAX_TOKENS = 512  # In a passage, which only unbroken junk reaches.
PASSAGES_AT_ONCE = 2048
FURTHER_TRIES, TEMPERATURE = 8, 0.8
MAX_BEST_OF = 64

_Way = tuple[int, float]  # Draws, and their temperature.
GREEDY: _Way = (1, 0.0)

# A line has the first of these that any of its passages has.
Status = Literal["kept", "rewritten", "already", "unchanged", "skipped"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    source: str
    rewrite: str
    status: Status
    scores: dict[str, float]  # The probability of the target style, "before" and "after".


@dataclass
class _Outcome:
    passage: Passage
    text: str
    status: Status = "kept"
    answer: str = ""  # As the policy wrote it.
    before: float | None = None
    after: float | None = None


class Rewriter:
    """Rewrites text into either of a run's two styles. docs/rewriting.md says what is kept as it is."""

    def __init__(self, run: Run, precision: Precision | None = None) -> None:
        self.run = run
        self.styles: list[str] = run.manifest()["styles"]
        self.precision = supported(precision) if precision else inference_precision(default_device())
        self._models: dict[int, Snapshot] = {}

    @classmethod
    def load(cls, folder: str | Path, precision: Precision | None = None) -> "Rewriter":
        """Open a finished run, by default in the machine's fastest precision. Weights load on first use."""
        return cls(Run.finished(folder), precision)

    def rewrite(self, texts: Iterable[str], to: str, *, protect: Sequence[str] = (), best_of: int = 1) -> list[str]:
        """One rewrite for each text, in order. A text is anything from a sentence to a Markdown document.

        The terms in `protect` are kept, as names, numbers and links are. A sentence for which the model finds no
        such rewrite stays as it is, with a logged warning. With `best_of`, the run's rewards choose among that many.
        """
        documents = [re.split(r"(\r?\n)", text) for text in _strings(texts)]
        results = self._results([parts[::2] for parts in documents], to, protect, best_of)
        for parts in documents:
            parts[::2] = [result.rewrite for result in islice(results, len(parts[::2]))]
        return ["".join(parts) for parts in documents]

    def stream(
        self,
        lines: Iterable[str],
        to: str,
        *,
        protect: Sequence[str] = (),
        best_of: int = 1,
        at_once: int = PASSAGES_AT_ONCE,
    ) -> Iterator[Result]:
        """A result for each line of one document, in constant memory. It reads ahead by `at_once` sentences."""
        return self._results([_strings(lines)], to, protect, best_of, at_once)

    def _results(
        self,
        documents: Iterable[Iterable[str]],
        to: str,
        protect: Sequence[str],
        best_of: int,
        at_once: int = PASSAGES_AT_ONCE,
    ) -> Iterator[Result]:
        if not 1 <= best_of <= MAX_BEST_OF:
            raise UserError(f"best-of must be from 1 to {MAX_BEST_OF}, not {best_of}")
        target, terms = self._index(to), [term.strip() for term in _strings(protect) if term.strip()]
        protection = Protection(self._guide.habits, 1 - target, lru_cache(4096)(self._is_ordinary), terms)
        batches = _batches(documents, protection, max(1, at_once // best_of))
        return (result for batch in batches for result in self._finish(batch, target, best_of))

    def _finish(self, batch: list[tuple[int, str, list[Passage]]], target: int, best_of: int) -> Iterator[Result]:
        outcomes = iter(self._rewrite([passage for _, _, found in batch for passage in found], target, best_of))
        for number, line, found in batch:
            result = _result(line, list(islice(outcomes, len(found))))
            if result.status == "kept":
                logger.warning("line %d: a sentence is unchanged, because no rewrite kept all that it must", number)
            yield result

    def _rewrite(self, found: list[Passage], target: int, best_of: int) -> list[_Outcome]:
        """Greedily; where that loses something, with stand-ins for all that is protected; and then by sampling."""
        guide, outcomes = self._guide, [_Outcome(each, each.source) for each in found]
        for outcome, chance in zip(outcomes, guide.probabilities([each.shown for each in found], target), strict=True):
            outcome.before = outcome.after = chance
            if chance is not None and chance > guide.habits.certainty[target]:
                outcome.status = "already"
        waiting = [outcome for outcome in outcomes if outcome.status == "kept"]
        first = [GREEDY, *[(best_of - 1, TEMPERATURE)] * (best_of > 1)]
        for ways in (first, [GREEDY], [(FURTHER_TRIES, TEMPERATURE)]):
            if waiting:
                self._try(waiting, target, ways, is_reranked=best_of > 1)
            waiting = [outcome for outcome in waiting if outcome.status == "kept"]
            for outcome in waiting:
                outcome.passage = outcome.passage.veiled()
        answered = [outcome for outcome in outcomes if outcome.answer]
        chances = guide.probabilities([outcome.answer for outcome in answered], target)
        for outcome, chance in zip(answered, chances, strict=True):
            outcome.after = chance
        return outcomes

    def _try(self, outcomes: list[_Outcome], target: int, ways: list[_Way], is_reranked: bool) -> None:
        """Settle each on its likeliest or most rewarded answer that keeps everything, if there is one."""
        offers = [
            (outcome, (outcome.passage.shown, answer), text)
            for draws, temperature in ways
            for outcome, answer in self._answers(outcomes, self._model(target), draws, temperature)
            if (text := outcome.passage.accept(answer)) is not None
        ]
        reversals = self._guide.contradictions([pair for _, pair, _ in offers])
        offers = [offer for offer in offers if offer[1] not in reversals]
        if is_reranked and offers:
            sources, answers = map(list, zip(*(pair for _, pair, _ in offers), strict=True))
            rewards = self._reranker(Rollouts(sources, answers, target))
            offers = [offers[row] for row in sorted(range(len(offers)), key=lambda row: -rewards[row])]
        for outcome, (_, answer), text in offers:
            if outcome.status == "kept":
                outcome.status = "unchanged" if text == outcome.text else "rewritten"
                outcome.text, outcome.answer = text, answer

    def _answers(
        self, outcomes: list[_Outcome], model: Snapshot, draws: int, temperature: float
    ) -> Iterator[tuple[_Outcome, str]]:
        """Each one's finished samples, the likeliest first."""
        codec = model.codec
        rows = zip(outcomes, codec.sources([outcome.passage.shown for outcome in outcomes]), strict=True)
        fitting = [(outcome, ids) for outcome, ids in rows if len(ids) <= min(MAX_TOKENS, codec.max_positions)]
        numbers = [crc32(outcome.passage.shown.encode()) for outcome, _ in fitting]  # The same among any neighbours.
        groups = model.sample([ids for _, ids in fitting], draws, temperature, numbers=numbers)
        for (outcome, _), samples in zip(fitting, groups, strict=True):
            ranked = sorted(samples, key=lambda sample: -sample.log_prob)
            for answer in codec.decode([sample.tokens for sample in ranked if sample.tokens[-1] == codec.end]):
                yield outcome, answer

    def _is_ordinary(self, word: str) -> bool:
        return word in self._guide.habits.common or len(self._backbone.codec.tokenise([word])[0]) == 1

    def _index(self, style: str) -> int:
        return self.styles.index(style) if style in self.styles else self.run.style_index(style)

    @cached_property
    def _guide(self) -> Guide:
        return Guide.of(self.run)

    @cached_property
    def _reranker(self) -> Reward:
        from rlstyle.reranking import Reranker

        return Reranker(self.run)

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone.load(self.run.model)

    def _model(self, target: int) -> Snapshot:
        if target not in self._models:
            file = policy_file(self.run.model, target)
            self._models[target] = Policy.load(self._backbone, file).snapshot(self.precision)
        return self._models[target]


def _strings(texts: Iterable[str]) -> Iterable[str]:
    if isinstance(texts, str):
        raise TypeError("expected a list of strings, not one string")
    return texts


def _batches(
    documents: Iterable[Iterable[str]], protection: Protection, at_once: int
) -> Iterator[list[tuple[int, str, list[Passage]]]]:
    """Lines, numbered through all documents, with their passages."""
    batch: list[tuple[int, str, list[Passage]]] = []
    number = size = 0
    for document in documents:
        markdown = Markdown()
        for line in document:
            number += 1
            if len(line) > MAX_CHARACTERS:
                raise UserError(f"line {number} is over the limit of {MAX_CHARACTERS:,} characters")
            found = [each for prose in markdown.prose(line) for each in passages(line, prose, protection)]
            batch.append((number, line, found))
            if (size := size + max(1, len(found))) >= at_once:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _result(line: str, outcomes: list[_Outcome]) -> Result:
    rewrite = line
    for outcome in reversed(outcomes):
        rewrite = rewrite[: outcome.passage.start] + outcome.text + rewrite[outcome.passage.end :]
    status = next(each for each in get_args(Status) if each in {"skipped", *(outcome.status for outcome in outcomes)})
    chances = {name: [getattr(outcome, name) for outcome in outcomes] for name in ("before", "after")}
    scores = {name: round(fmean(each), 4) for name, each in chances.items() if each and None not in each}
    return Result(line, rewrite, status, scores)
