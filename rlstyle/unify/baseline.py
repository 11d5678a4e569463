"""The paper's test of a detector, and its own detector: the Local Outlier Factor of each sentence's style vector."""

from collections.abc import Callable, Sequence
from statistics import fmean

from sklearn.neighbors import LocalOutlierFactor

from rlstyle.config import Lof
from rlstyle.unify.outliers import Rows, documents


def rates(flag: Callable[[Rows], set[int]], sizes: Sequence[int]) -> dict[str, float]:
    """A document counts if exactly its odd sentence is flagged or, if it has none, nothing is."""
    return {
        title: 100 * fmean(flag(rows) == {odd} - {None} for rows, odd in documents(sizes, has_odd_one))
        for title, has_odd_one in (("found", True), ("left alone", False))
    }


def lof_rates(vectors: Sequence[Sequence[list[float]]], settings: Lof) -> dict[str, float]:
    def flag(rows: Rows) -> set[int]:
        factors = LocalOutlierFactor(settings.neighbours).fit([vectors[style][row] for style, row in rows])
        return set((-factors.negative_outlier_factor_ > settings.threshold).nonzero()[0].tolist())

    return {f"{name} by LOF": rate for name, rate in rates(flag, list(map(len, vectors))).items()}
