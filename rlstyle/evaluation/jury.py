"""Every metric of `rlstyle evaluate`."""

from collections.abc import Callable
from statistics import fmean, harmonic_mean

import numpy as np

from rlstyle.config import Evaluation
from rlstyle.evaluation.bleu import bleu
from rlstyle.evaluation.style import StyleJudge
from rlstyle.rewards.bleurt import Bleurt
from rlstyle.rewards.fluency import Fluency
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.mis import MutualImplication
from rlstyle.words import normalise


class Jury:
    """The judges, on one set of sources. A source without references is compared with itself, less style words."""

    def __init__(
        self,
        train: list[list[str]],
        settings: Evaluation,
        sources: list[str],
        references: list[list[str]],
        targets: list[int],
    ) -> None:
        self.settings, self.sources, self.references, self.targets = settings, sources, references, targets
        self.referenced = [row for row, texts in enumerate(references) if texts]
        self.similarities: dict[str, Callable[[list[str], list[str]], list[float]]] = {}
        if settings.meaning_model:
            self.similarities["meaning"] = Nli(settings.meaning_model).mutual_entailment
        if settings.mis_checkpoint:
            self.similarities["MIS"] = MutualImplication(settings.mis_checkpoint)
        if settings.bleurt_checkpoint:
            self.similarities["BLEURT"] = Bleurt(settings.bleurt_checkpoint).similarity
        self.fluency = Fluency(settings.fluency_model) if settings.fluency_model else None
        self.style = StyleJudge(train)

    def score(self, outputs: list[str]) -> dict[str, float]:
        hits = self.style.hits(outputs, self.targets)
        scores = {"accuracy": 100 * float(hits.mean()), "self-BLEU": bleu(outputs, [[text] for text in self.sources])}
        if self.referenced:
            scores["BLEU"] = bleu([outputs[i] for i in self.referenced], [self.references[i] for i in self.referenced])
        name, overlap = ("HM", "BLEU") if self.referenced else ("self-HM", "self-BLEU")
        scores[name] = float(harmonic_mean([scores["accuracy"], scores[overlap]]))

        sentences = {name: self._closest(similarity, outputs) for name, similarity in self.similarities.items()}
        if self.fluency:
            sentences["fluency"] = self.fluency.compare(outputs, self.sources)
        if {"meaning", "fluency"} <= sentences.keys():
            sentences["joint"] = hits * sentences["meaning"] * sentences["fluency"]
        return scores | {name: 100 * float(values.mean()) for name, values in sentences.items()}

    def _closest(self, similarity: Callable[[list[str], list[str]], list[float]], outputs: list[str]) -> np.ndarray:
        """Each output's similarity to the nearest of its references."""
        bare = zip(self.style.without_style(outputs), self.style.without_style(self.sources), strict=True)
        groups = [
            [(normalise(output), normalise(text)) for text in references] or [stand_in]
            for output, references, stand_in in zip(outputs, self.references, bare, strict=True)
        ]
        pairs = [pair for group in groups for pair in group]
        scores = iter(similarity([first for first, _ in pairs], [second for _, second in pairs]))
        return np.array([max(next(scores) for _ in group) for group in groups])

    def describe(self) -> dict[str, str]:
        settings, count = self.settings, len(self.referenced)
        right = 100 * fmean(self.style.hits(self.sources, [1 - target for target in self.targets]))
        against = "the closest reference" if count else "the source, both less their style words"
        if 0 < count < len(self.sources):
            against += f" ({count} sources have any; the others stand in, less their style words)"
        judges = {"accuracy": f"a linear SVM on word n-grams, right about {right:.1f}% of the sources"}
        named = {
            "meaning": settings.meaning_model and f"mutual entailment by {settings.meaning_model}, with {against}",
            "MIS": settings.mis_checkpoint and f"{settings.mis_checkpoint}, with {against}",
            "BLEURT": settings.bleurt_checkpoint and f"{settings.bleurt_checkpoint}, with {against}",
            "fluency": settings.fluency_model and f"perplexity by {settings.fluency_model}, relative to the source's",
        }
        return judges | {name: text for name, text in named.items() if text}
