"""The trained model, as users call it."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import get_args

from rlstyle.errors import UserError
from rlstyle.flow.model import FlowModel
from rlstyle.graded.dial import turn
from rlstyle.guide import Guide
from rlstyle.model import Model
from rlstyle.mrrl.model import MrrlModel
from rlstyle.policy.hardware import Precision, supported
from rlstyle.request import MAX_CHARACTERS, PASSAGES_AT_ONCE, Request, check_length
from rlstyle.rewards.panel import Reward
from rlstyle.run import Run
from rlstyle.search import Outcome, Search, Status, acceptable, asked
from rlstyle.styins.model import StyinsModel
from rlstyle.text.cutting import passages
from rlstyle.text.markdown import Markdown
from rlstyle.text.passage import Passage
from rlstyle.text.protected import Protection
from rlstyle.unify.document import Unified, unify

MODELS: dict[str, type[Model]] = {"mrrl": MrrlModel, "flow": FlowModel, "styins": StyinsModel}

_Line = tuple[int, str, list[Passage]]  # Its number, through all documents, its text and its passages.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    source: str
    rewrite: str
    status: Status
    scores: dict[str, float]  # The probability of the target style, "before" and "after".


class Rewriter:
    """Rewrites text into any of a run's styles. docs/rewriting.md says what is kept as it is."""

    def __init__(self, run: Run, precision: Precision | None = None) -> None:
        self.run = run
        self.styles: list[str] = run.manifest()["styles"]
        self.written = run.written
        self.model = MODELS[run.method](run, precision and supported(precision))

    @classmethod
    def load(cls, folder: str | Path, precision: Precision | None = None) -> Rewriter:
        """Open a finished run, by default in the machine's fastest precision. Weights load on first use."""
        return cls(Run.finished(folder), precision)

    def rewrite(
        self,
        texts: Iterable[str],
        to: str | None = None,
        *,
        like: Sequence[str] | None = None,
        strength: float = 1,
        level: float | None = None,
        protect: Sequence[str] = (),
        best_of: int = 1,
    ) -> list[str]:
        """One rewrite for each text, in order. A text is anything from a sentence to a Markdown document.

        The style is named by `to`, or shown by the example texts in `like`.
        `strength` runs from 0, unchanged, to 1. A run that had scores also takes a `level` on their scale.
        The terms in `protect` are kept, as names, numbers and links are. A sentence for which the model finds no
        such rewrite stays as it is, with a logged warning. With `best_of`, the run's rewards choose among that many.
        """
        documents = [re.split(r"(\r?\n)", text) for text in _strings(texts)]
        request = Request.of(self.styles, to, strength, level, best_of, like)
        results = self._results([parts[::2] for parts in documents], request, protect, PASSAGES_AT_ONCE)
        for parts in documents:
            parts[::2] = [result.rewrite for result in islice(results, len(parts[::2]))]
        return ["".join(parts) for parts in documents]

    def stream(
        self,
        lines: Iterable[str],
        to: str | None = None,
        *,
        like: Sequence[str] | None = None,
        strength: float = 1,
        level: float | None = None,
        protect: Sequence[str] = (),
        best_of: int = 1,
        at_once: int = PASSAGES_AT_ONCE,
    ) -> Iterator[Result]:
        """A result for each line of one document, in constant memory. It reads ahead by `at_once` sentences."""
        request = Request.of(self.styles, to, strength, level, best_of, like)
        return self._results([_strings(lines)], request, protect, at_once)

    def score(self, texts: Iterable[str]) -> list[float | None]:
        """Each text's place on the run's scale or, if it has none, its probability of being in `styles[1]`.

        A long text has the mean of its parts, and a blank one None.
        """
        return self.guide.scores(list(_strings(texts)))

    def unify(self, text: str, *, check: bool = False, protect: Sequence[str] = ()) -> Unified:
        """Find the sentences that depart from a document's own style and, unless it is only a `check`, rewrite them."""
        check_length(len(text))
        first = 2 * self.model.nearest([text])
        guide = self.model.guides[first // 2]

        def mend(outcomes: list[Outcome], target: int, examples: list[str]) -> None:
            if self.styles[first + target] in self.written:
                Search(self.model.writer(first + target, examples), guide, target, must_land=True).run(outcomes)

        protection = partial(self._protection, guide, protect)
        return unify(text, self.styles[first : first + 2], guide, protection, None if check else mend)

    @property
    def guide(self) -> Guide:
        """That of the first corpus, which for most runs is the only one."""
        return self.model.guides[0]

    def _protection(self, guide: Guide, protect: Sequence[str], style: int) -> Protection:
        terms = [term.strip() for term in _strings(protect) if term.strip()]
        is_ordinary = lru_cache(4096)(lambda word: word in guide.habits.common or self.model.is_one_token(word))
        return Protection(guide.habits, style, is_ordinary, terms)

    def _results(
        self, documents: Iterable[Iterable[str]], request: Request, protect: Sequence[str], at_once: int
    ) -> Iterator[Result]:
        if request.level is not None:
            self.guide.check_level(request.level)
        request = request if request.targets else self._exemplified(request)
        corpus, target = divmod(request.targets[0], 2)
        if self.styles[request.targets[0]] not in self.written:
            raise UserError(f"this run was trained with to={self.written[0]}, and writes no other style")
        if corpus and request.best_of > 1:
            raise UserError(f"best-of has rewards only for {' and '.join(self.styles[:2])}")
        protection = self._protection(self.model.guides[corpus], protect, 1 - target)
        batches = _batches(documents, protection, max(1, at_once // request.best_of))
        return (result for batch in batches for result in self._finish(batch, request))

    def _exemplified(self, request: Request) -> Request:
        """With the style that its examples are nearest to, and with those as the model would be shown them."""
        corpus = self.model.nearest(_strings(request.like))
        guide, documents = self.model.guides[corpus], [text.splitlines() for text in request.like]
        batches = _batches(documents, self._protection(guide, (), 0), PASSAGES_AT_ONCE)
        if not (shown := [passage.shown for batch in batches for _, _, found in batch for passage in found]):
            raise UserError("the examples have no prose that the model can read")
        return replace(request, targets=[2 * corpus + (sum(guide.log_odds(shown)) > 0)], like=shown)

    def _finish(self, batch: list[_Line], request: Request) -> Iterator[Result]:
        lines = [[Outcome(each, each.source, "already") for each in found] for _, _, found in batch]
        for style in request.targets:
            self._rewrite([each for line in lines for each in line if each.status == "already"], style, request)
        for (number, line, _), outcomes in zip(batch, lines, strict=True):
            result = _result(line, outcomes)
            if result.status == "kept":
                logger.warning("line %d: a sentence is unchanged, because no rewrite kept all that it must", number)
            yield result

    def _rewrite(self, outcomes: list[Outcome], style: int, request: Request) -> None:
        """Settle those that have some way to go towards `style`."""
        guide, target, shown = self.model.guides[style // 2], style % 2, [outcome.passage.shown for outcome in outcomes]
        chances = guide.probabilities(shown, target)
        wanted = guide.falls_short(shown, chances, target, request.level)
        for outcome, chance, is_wanted in zip(outcomes, chances, wanted, strict=True):
            outcome.before = outcome.after = chance
            outcome.status = "already" if not is_wanted else "kept" if request.strength else "unchanged"
        if outcomes and not request.strength:
            for outcome, answer, text in acceptable(asked(self.model.writer(style).unedited, outcomes)):
                outcome.settle(answer, text)
        if waiting := [outcome for outcome in outcomes if outcome.status == "kept"]:
            reranker = self._reranker if request.best_of > 1 else None
            search = Search(self.model.writer(style, request.like), guide, target, request.best_of, reranker)
            search.run(waiting)
            if request.is_partial:
                turn(search, waiting, request.goal)
        answered = [outcome for outcome in outcomes if outcome.answer]
        chances = guide.probabilities([outcome.answer for outcome in answered], target)
        for outcome, chance in zip(answered, chances, strict=True):
            outcome.after = chance

    @cached_property
    def _reranker(self) -> Reward:
        from rlstyle.reranking import Reranker

        return Reranker(self.run)


def _strings[Texts: Iterable[str]](texts: Texts) -> Texts:
    if isinstance(texts, str):
        raise TypeError("expected a list of strings, not one string")
    return texts


def _batches(documents: Iterable[Iterable[str]], protection: Protection, at_once: int) -> Iterator[list[_Line]]:
    batch: list[_Line] = []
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


def _result(line: str, outcomes: list[Outcome]) -> Result:
    rewrite = line
    for outcome in reversed(outcomes):
        rewrite = rewrite[: outcome.passage.start] + outcome.text + rewrite[outcome.passage.end :]
    status = next(each for each in get_args(Status) if each in {"skipped", *(outcome.status for outcome in outcomes)})
    chances = {name: [getattr(outcome, name) for outcome in outcomes] for name in ("before", "after")}
    scores = {name: round(fmean(each), 4) for name, each in chances.items() if each and None not in each}
    return Result(line, rewrite, status, scores)
