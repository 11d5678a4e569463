"""Writing candidate rewrites, and keeping the best of each that passes the filter."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby, islice, repeat

from rlstyle import team
from rlstyle.config import SMALL_REWARDS, Filter, Rewards
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.progress import track
from rlstyle.rewards.panel import Panel, Rollouts, combine

Pair = tuple[str, str]  # Source and rewrite.

CANDIDATES = "candidates.json"  # For each target, a list of a source and its rewrites.
TEMPERATURE = 0.8
CHUNK = 512
SHORTLIST = 3  # Of a source's candidates, by the small rewards. The large ones score only these.


def write_candidates(
    model: Seq2Seq, sources: Sequence[list[int]], draws: int, seed: int, title: str
) -> list[list[str]]:
    """Each source's distinct finished samples."""

    def write(rows: Sequence[int]) -> list[list[str]]:
        groups = model.sample([sources[row] for row in rows], draws, TEMPERATURE, (seed,), numbers=rows)
        return [model.codec.decode([s.tokens for s in group if s.tokens[-1] == model.codec.end]) for group in groups]

    return in_chunks(write, len(sources), title)


def select_pairs(
    panel: Panel,
    candidates: Sequence[tuple[str, list[str]]],
    target: int,
    limits: Filter,
    ranking: Rewards,
    keep: float,
) -> list[Pair]:
    """Each source's best candidate that clears both thresholds (the paper's equation 5). Of those, the best share."""
    names = ranking.for_ranking

    def finest(pairs: list[Pair], scorers: list[str], count: int) -> list[tuple[float, Pair]]:
        """Each source's `count` best, with their totals."""
        totals = combine(panel.score(scorers, _rollouts(pairs, target)), ranking) if pairs and scorers else repeat(0.0)
        ranked = sorted(zip(totals, pairs, strict=False), key=lambda row: (row[1][0], -row[0]))
        return [row for _, rows in groupby(ranked, lambda row: row[1][0]) for row in islice(rows, count)]

    def score(rows: Sequence[int]) -> list[tuple[float, Pair]]:
        offered = [(x, y) for x, rewrites in (candidates[row] for row in rows) for y in rewrites if y and y != x]
        passed = _filter(panel, list(dict.fromkeys(offered)), target, limits)
        shortlist = finest(passed, [name for name in names if name in SMALL_REWARDS], SHORTLIST)
        return finest([pair for _, pair in shortlist], names, 1)

    ranked = sorted(in_chunks(score, len(candidates), "filtering"), reverse=True)
    return sorted(pair for _, pair in ranked[: math.ceil(keep * len(ranked))])


def in_chunks[T](work: Callable[[Sequence[int]], list[T]], count: int, title: str) -> list[T]:
    """`work` on the row numbers up to `count`, spread over the learners."""
    rows, size = range(count), CHUNK * team.size()
    return [result for start in track(rows[::size], title) for result in team.spread(work, rows[start : start + size])]


def _filter(panel: Panel, pairs: list[Pair], target: int, limits: Filter) -> list[Pair]:
    if not pairs:
        return []
    forward = panel.score(["style", limits.content_scorer], _rollouts(pairs, target))
    backward = panel.score(["style"], _rollouts([(y, x) for x, y in pairs], 1 - target))
    scores = zip(pairs, backward["style"], forward["style"], forward[limits.content_scorer], strict=True)
    return [
        pair
        for pair, source_style, target_style, content in scores
        if (source_style + target_style) / 2 > limits.style_threshold and content > limits.content_threshold
    ]


def _rollouts(pairs: list[Pair], target: int) -> Rollouts:
    return Rollouts([x for x, _ in pairs], [y for _, y in pairs], target)
