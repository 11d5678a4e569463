"""What a model keeps beside its policies, to tell what to rewrite: its text's habits, and its judges."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rlstyle.corpus import Corpus
from rlstyle.files import read_text, write_text
from rlstyle.rewards.lexicon import WORDS
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.textcnn import WEIGHTS, StyleClassifier
from rlstyle.run import CORPUS, Run
from rlstyle.text.edits import edits_in_context
from rlstyle.text.habits import Habits

HABITS, NLI = "habits.json", "nli"
WRONGLY_SPARED = 0.02  # The share of dev sentences that may be taken for the other style, and so not rewritten.
LEAST_CERTAINTY = 0.8


@dataclass(frozen=True)
class Guide:
    habits: Habits
    classifier: StyleClassifier | None
    nli: Nli | None = None  # Only where the styles say the same.

    @staticmethod
    def of(run: Run) -> "Guide":
        if (run.model / HABITS).exists():
            return Guide._load(run.model)
        # A run from before there were guides gets as much of one as its folder still allows.
        if not (run.place / CORPUS).is_file():
            return Guide(Habits(), None)
        lexicon, classifier = (run.stage(name) for name in ("lexicon", "classifier"))
        if not (lexicon.exists() and classifier.exists()):
            return Guide(Habits.of(run.corpus().train), None)
        with TemporaryDirectory() as folder:
            write_guide(Path(folder), run.corpus(), lexicon, classifier)
            return Guide._load(Path(folder))

    @staticmethod
    def _load(folder: Path) -> "Guide":
        habits = Habits.model_validate_json(read_text(folder / HABITS))
        return Guide(
            habits,
            StyleClassifier(folder, folder),
            Nli(folder / NLI, is_quick=True) if (folder / NLI).exists() else None,
        )

    def probabilities(self, texts: Sequence[str], style: int) -> list[float | None]:
        return list(self.classifier.of_texts(texts, style)) if self.classifier and texts else [None] * len(texts)

    def contradictions(self, pairs: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """The sources and rewrites among `pairs` in which some edit reverses the meaning."""
        edits = [(pair, edit) for pair in pairs for edit in edits_in_context(*pair)] if self.nli else []
        verdicts = self.nli.contradict([edit for _, edit in edits]) if self.nli and edits else []
        return {pair for (pair, _), is_reversed in zip(edits, verdicts, strict=True) if is_reversed}


def write_guide(folder: Path, corpus: Corpus, lexicon: Path, classifier: Path, nli: Nli | None = None) -> None:
    if nli:
        nli.encoder.save(folder / NLI)
    shutil.copy(lexicon / WORDS, folder)
    shutil.copy(classifier / WEIGHTS, folder)
    habits, judge = Habits.of(corpus.train), StyleClassifier(folder, folder)
    for target in (0, 1):
        chances = sorted(judge.of_texts([line for line in corpus.dev[1 - target].lines if line], target))
        habits.certainty[target] = max(LEAST_CERTAINTY, chances[int(len(chances) * (1 - WRONGLY_SPARED))])
    write_text(folder / HABITS, habits.model_dump_json())
