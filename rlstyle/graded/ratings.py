"""From workers' ratings to a score for each item, and how far the workers agree."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau, rankdata

from rlstyle.config import Data
from rlstyle.data.tables import file_rows
from rlstyle.errors import UserError
from rlstyle.graded.mace import mace
from rlstyle.graded.sheets import unescaped

MOST_LEVELS = 101
FEWEST_SHARED = 3  # Items that two workers must both have rated, for their ranks to be compared.
MEASURES = ["spearman", "kendall"]


def read_ratings(path: Path, encoding: str) -> pd.DataFrame:
    """A row for each rating. Rows with a blank score, as in a half-filled sheet, are left out."""
    rows = file_rows(path, Data(encoding=encoding), [["item"], ["worker"]])
    table = pd.DataFrame(rows, dtype=str).fillna("").map(lambda cell: unescaped(cell.strip()))
    if missing := [name for name in ("item", "worker", "score") if name not in table]:
        raise UserError(f"{path} has no column {missing[0]!r} with rows under it; it needs item, worker and score")
    table = table[table["score"] != ""].reindex(columns=["item", "worker", "score", "group", "text"], fill_value="")
    scores = pd.to_numeric(table["score"].str.replace(",", "."), errors="coerce")
    faults = {
        "its score is not a number": ~np.isfinite(scores),
        "it names no item or no worker": (table["item"] == "") | (table["worker"] == ""),
        "that item is in two groups": table.groupby("item")["group"].transform("nunique") > 1,
        "they gave it two scores": scores.groupby([table["item"], table["worker"]]).transform("nunique") > 1,
    }
    for fault, is_faulty in faults.items():
        for row in table[is_faulty].itertuples():
            raise UserError(f"{path}: the rating {row.score!r} of {row.item!r} by {row.worker!r} is unusable: {fault}")
    if not 0 < scores.nunique() <= MOST_LEVELS:
        raise UserError(f"{path} has {scores.nunique()} different scores; a scale has from 1 to {MOST_LEVELS}")
    return table.assign(score=scores).drop_duplicates(["item", "worker"]).sort_values(["item", "worker"])


def aggregate(ratings: pd.DataFrame, drop: float, standardise: bool) -> dict[str, Any]:
    """All that `rlstyle ratings --json` prints."""
    if not 0 <= drop < 1:
        raise UserError(f"the share of workers to drop must be at least 0 and under 1, not {drop}")
    codes, names = zip(*(pd.factorize(ratings[column]) for column in ("item", "worker", "score")), strict=True)
    estimate = mace(*codes)
    # Of a worker who shares no item with another, nothing can be known.
    is_compared = ratings.duplicated("item", keep=False).groupby(ratings["worker"]).any()
    competence = pd.Series(estimate.competence, names[1]).where(is_compared)
    dropped = competence.dropna().nsmallest(int(drop * competence.count() + 1e-9)).index

    scores = _standardised(ratings) if standardise else ratings["score"]
    is_kept = ~ratings["worker"].isin(dropped)
    is_kept |= ~is_kept.groupby(ratings["item"]).transform("any")  # No item is left without a score.
    items = scores[is_kept].groupby(ratings["item"]).agg(score="mean", raters="size")
    items["label"] = pd.Series(names[2][estimate.labels], names[0])
    items = items.join(ratings.groupby("item")[[name for name in ("group", "text") if ratings[name].any()]].max())

    pairs = _correlations(ratings)
    remaining = pairs[~pairs["first"].isin(dropped) & ~pairs["second"].isin(dropped)]
    return {
        "workers": {worker: None if math.isnan(value) else value for worker, value in competence.items()},
        "dropped": sorted(dropped),
        "items": items.to_dict("index"),
        "agreement": {"before": _agreement(pairs), "after": _agreement(remaining)},
    }


def _standardised(ratings: pd.DataFrame) -> pd.Series:
    """Each worker's scores, moved to the mean and spread of everyone's."""
    scores, by_worker = ratings["score"], ratings.groupby("worker")["score"]
    deviations = ((scores - by_worker.transform("mean")) / by_worker.transform("std", ddof=0)).fillna(0)
    return (scores.mean() + scores.std(ddof=0) * deviations).clip(scores.min(), scores.max())


def _correlations(ratings: pd.DataFrame) -> pd.DataFrame:
    """A row for each two workers in a group, unless one gave all their shared items one score."""
    both = ratings.merge(ratings, on=["group", "item"]).query("worker_x < worker_y")
    scores, rows = both[["score_x", "score_y"]].to_numpy(), []
    for names, shared in both.groupby(["group", "worker_x", "worker_y"]).indices.items():
        if len(shared) >= FEWEST_SHARED and np.ptp(scores[shared], axis=0).all():
            ranks = rankdata(scores[shared], axis=0).T
            rows.append((*names, np.corrcoef(ranks)[0, 1], kendalltau(*ranks).statistic))
    return pd.DataFrame(rows, columns=["group", "first", "second", *MEASURES])


def _agreement(pairs: pd.DataFrame) -> dict[str, Any] | None:
    if pairs.empty:
        return None
    groups = pairs.groupby("group")[MEASURES].mean()
    return {**groups.mean(), "workers": len({*pairs["first"], *pairs["second"]}), "groups": groups.to_dict("index")}
