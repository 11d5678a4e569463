"""The consistency paper's test, on ten-sentence documents of held-out text, beside its Local Outlier Factor."""

from statistics import fmean

import numpy as np
from sklearn.neighbors import LocalOutlierFactor

from rlstyle.corpus import Corpus
from rlstyle.evaluation.report import held_out
from rlstyle.guide import Guide
from rlstyle.unify.outliers import SENTENCES, documents, oddness


def evaluate_documents(corpus: Corpus, guide: Guide) -> dict[str, float]:
    """A document counts if exactly its odd sentence is flagged or, if it has none, nothing is."""
    piles = [list(dict.fromkeys(filter(None, split.lines))) for split in held_out(corpus)[1]]
    if not guide.classifier or min(map(len, piles)) < SENTENCES:
        return {}
    odds, vectors = list(map(guide.log_odds, piles)), list(map(guide.classifier.features, piles))

    def ours(rows: list[tuple[int, int]]) -> np.ndarray:
        return oddness([odds[style][row] for style, row in rows])[1] > guide.habits.alarm

    def lof(rows: list[tuple[int, int]]) -> np.ndarray:
        return LocalOutlierFactor(SENTENCES // 2).fit_predict([vectors[style][row] for style, row in rows]) < 0

    results = {}
    for name, flags in (("", ours), (" by LOF", lof)):
        for title, has_odd_one in (("found", True), ("left alone", False)):
            tests = documents(list(map(len, piles)), has_odd_one)
            results[title + name] = 100 * fmean(
                (flags(rows) == (np.arange(SENTENCES) == odd)).all() for rows, odd in tests
            )
    return results
