"""Writing candidate rewrites, and keeping the best of each that passes the filter."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from rlstyle import team
from rlstyle.config import Filter, Rewards
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.progress import track
from rlstyle.rewards.panel import Panel, Rollouts, combine

T = TypeVar("T")
Pair = tuple[str, str]  # Source and rewrite.

TEMPERATURE = 0.8
CHUNK = 512


def write_candidates(
    model: Seq2Seq, sources: Sequence[list[int]], draws: int, seed: int, title: str
) -> list[list[str]]:
    """Each source's distinct finished samples."""

    def write(rows: Sequence[int]) -> list[list[str]]:
        groups = model.sample([sources[row] for row in rows], draws, TEMPERATURE, (seed,), numbers=rows)
        return [model.codec.decode([s.tokens for s in group if s.tokens[-1] == model.codec.end]) for group in groups]

    return _in_chunks(write, len(sources), title)


def select_pairs(
    panel: Panel, candidates: Sequence[tuple[str, list[str]]], target: int, limits: Filter, ranking: Rewards
) -> list[Pair]:
    """For each source, the best candidate that clears both thresholds (equation 5 of the paper)."""
    # Candidates have no round trip, nor the token ids that a custom reward is promised.
    names = [name for name in ranking.active if name != "mis" and name not in ranking.custom]

    def score(rows: Sequence[int]) -> list[tuple[float, Pair]]:
        chunk = [candidates[row] for row in rows]
        passed = _filter(panel, [(x, y) for x, rewrites in chunk for y in rewrites if y and y != x], target, limits)
        if not (passed and names):
            return [(0.0, pair) for pair in passed]
        return list(zip(combine(panel.score(names, _rollouts(passed, target)), ranking), passed, strict=True))

    return sorted(dict(pair for _, pair in sorted(_in_chunks(score, len(candidates), "filtering"))).items())


def _in_chunks(work: Callable[[Sequence[int]], list[T]], count: int, title: str) -> list[T]:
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
