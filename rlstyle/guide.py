"""What a model keeps beside its policies, to tell what to rewrite and how far: its text's habits, and its judges."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
import torch

from rlstyle.corpus import Corpus
from rlstyle.errors import UserError
from rlstyle.files import read_text, write_text
from rlstyle.graded.grader import SCALE, Grader
from rlstyle.policy.backbone import Backbone
from rlstyle.rewards.lexicon import WORDS
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.textcnn import WEIGHTS, StyleClassifier
from rlstyle.run import CORPUS, Run
from rlstyle.text.cutting import statements
from rlstyle.text.edits import edits_in_context
from rlstyle.text.habits import Habits, pieces_within
from rlstyle.text.protected import Protection
from rlstyle.unify.outliers import alarm_for

HABITS, NLI = "habits.json", "nli"
WRONGLY_SPARED = 0.02  # The share of dev sentences that may be taken for the other style, and so not rewritten.
LEAST_CERTAINTY = 0.8
TURNED = 0.7  # A change in another corpus's style by this much probability turns it round.
SCORED_WORDS = 64  # A longer text is scored in pieces.

Odds = Callable[[Sequence[str]], list[float]]


@dataclass(frozen=True)
class Guide:
    habits: Habits
    classifier: StyleClassifier | None
    nli: Nli | None = None  # Only where the styles say the same.
    grader: Grader | None = None  # Only where there were scored sentences.
    probe: Odds | None = None  # Further evidence, to add to the classifier's.
    watched: Sequence[StyleClassifier] = ()  # Of other corpora, whose styles a rewrite must leave as they are.

    @staticmethod
    def of(run: Run, backbone: Callable[[], Backbone]) -> Guide:
        if (run.model / HABITS).exists():
            return Guide.load(run.model, Grader(backbone(), run.model) if (run.model / SCALE).exists() else None)
        # A run from before there were guides gets as much of one as its folder still allows.
        if not (run.place / CORPUS).is_file():
            return Guide(Habits(), None)
        lexicon, classifier = (run.stage(name) for name in ("lexicon", "classifier"))
        if not (lexicon.exists() and classifier.exists()):
            return Guide(Habits.of(run.corpus().train), None)
        with TemporaryDirectory() as folder:
            write_guide(Path(folder), run.corpus(), lexicon, classifier)
            return Guide.load(Path(folder))

    @staticmethod
    def load(folder: Path, grader: Grader | None = None) -> Guide:
        habits = Habits.model_validate_json(read_text(folder / HABITS))
        nli = Nli(folder / NLI, is_quick=True) if (folder / NLI).exists() else None
        return Guide(habits, StyleClassifier(folder, folder), nli, grader)

    def probabilities(self, texts: Sequence[str], style: int) -> list[float | None]:
        return list(self.classifier.of_texts(texts, style)) if self.classifier and texts else [None] * len(texts)

    def grades(self, texts: Sequence[str]) -> list[float]:
        """Places on the run's scale or else, since probabilities bunch up at their ends, the log-odds of style 1."""
        return self.grader(texts) if self.grader else self.log_odds(texts)

    def log_odds(self, texts: Sequence[str]) -> list[float]:
        if not self.classifier:
            raise UserError("this run has lost its stages, and with them the classifier that grades text")
        slope, offset = self.habits.calibration
        evidence = zip(self.classifier.log_odds(texts), self.probe(texts) if self.probe else repeat(0), strict=False)
        return [slope * odds + more + offset for odds, more in evidence]

    def scores(self, texts: Sequence[str]) -> list[float | None]:
        groups = [pieces_within(text, SCORED_WORDS) for text in texts]
        grades = self.grades([piece for group in groups for piece in group])
        found = iter(grades if self.grader else torch.tensor(grades).sigmoid().tolist())
        return [fmean(islice(found, len(group)), list(map(len, group))) if group else None for group in groups]

    def check_level(self, level: float) -> None:
        if not self.grader:
            raise UserError("a level needs a run that was trained with data.scores; this one takes a strength")
        if not (scale := self.grader.scale).lowest <= level <= scale.highest:
            raise UserError(f"this run's levels are from {scale.lowest:g} to {scale.highest:g}, not {level:g}")

    def falls_short(
        self, texts: Sequence[str], chances: Sequence[float | None], target: int, level: float | None
    ) -> list[bool]:
        """Whether each text, with its chance of being in the target style, has yet to reach that style or `level`."""
        if self.grader and level is not None:
            return [self.grader.scale.sign(target) * (level - grade) > 0 for grade in self.grader(texts)]
        return [chance is None or chance <= self.habits.certainty[target] for chance in chances]

    def contradictions(self, pairs: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """The sources and rewrites among `pairs` in which some edit reverses the meaning, or a watched style."""
        edits = [(pair, edit) for pair in pairs for edit in edits_in_context(*pair)] if self.nli else []
        verdicts = self.nli.contradict([edit for _, edit in edits]) if self.nli and edits else []
        found = {pair for (pair, _), is_reversed in zip(edits, verdicts, strict=True) if is_reversed}
        for judge in self.watched:
            before, after = (judge.of_texts([pair[side] for pair in pairs], 1) for side in (0, 1))
            found |= {pair for pair, old, new in zip(pairs, before, after, strict=True) if abs(new - old) > TURNED}
        return found


def write_guide(
    folder: Path, corpus: Corpus, lexicon: Path, classifier: Path, nli: Nli | None = None, is_opposed: bool = False
) -> None:
    if nli:
        nli.encoder.save(folder / NLI)
    shutil.copy(lexicon / WORDS, folder)
    shutil.copy(classifier / WEIGHTS, folder)
    habits, judge = Habits.of(corpus.train), StyleClassifier(folder, folder)
    habits.is_opposed = is_opposed
    dev = [split.texts() for split in corpus.dev]
    for target in (0, 1):
        chances = sorted(judge.of_texts(dev[1 - target], target))
        habits.certainty[target] = max(LEAST_CERTAINTY, chances[int(len(chances) * (1 - WRONGLY_SPARED))])
    calibrate(Guide(habits, judge), dev)
    write_text(folder / HABITS, habits.model_dump_json())


def calibrate(guide: Guide, dev: list[list[str]], probe: Odds = lambda texts: [0.0] * len(texts)) -> float:
    """Set the guide's calibration and alarm, by each style's dev sentences. Returns the weight that `probe` earns."""
    from sklearn.linear_model import LogisticRegression  # Slow to import, and rewriting does not need it.

    texts, styles = dev[0] + dev[1], [0] * len(dev[0]) + [1] * len(dev[1])
    protection = Protection(guide.habits, 0, guide.habits.common.__contains__)
    cut = [[passage.shown for _, passage in statements([text], protection)] for text in texts]  # As `unify` reads them.

    def evidence(texts: list[str]) -> np.ndarray:
        return np.array([replace(guide, habits=Habits()).log_odds(texts), probe(texts)]).T

    platt = LogisticRegression(class_weight="balanced").fit(evidence(texts), styles)
    weights, offset = platt.coef_[0], platt.intercept_.item()
    if weights.max() <= 0:  # On a handful of dev sentences, chance could turn the scale round.
        weights, offset = np.array([1.0, 0.0]), 0
    guide.habits.calibration = float(weights[0]), offset
    flat = iter((evidence([passage for line in cut for passage in line]) @ weights + offset).tolist())
    odds = [list(islice(flat, len(line))) for line in cut]
    guide.habits.alarm = alarm_for([odds[: len(dev[0])], odds[len(dev[0]) :]])
    return float(weights[1])
