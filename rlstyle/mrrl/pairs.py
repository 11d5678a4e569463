"""Writing candidate rewrites, and keeping the best of each that passes the filter."""

from collections.abc import Sequence

from rlstyle.config import Filter, Rewards
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.progress import track
from rlstyle.rewards.panel import Panel, Rollouts, combine

Pair = tuple[str, str]  # Source and rewrite.

TEMPERATURE = 0.8
CHUNK = 512


def write_candidates(
    model: Seq2Seq, sources: Sequence[list[int]], draws: int, seed: int, title: str
) -> list[list[str]]:
    """Each source's distinct finished samples."""
    candidates = []
    for start in track(range(0, len(sources), CHUNK), title):
        for samples in model.sample(sources[start : start + CHUNK], draws, TEMPERATURE, (seed, start)):
            candidates.append(model.codec.decode([s.tokens for s in samples if s.tokens[-1] == model.codec.end]))
    return candidates


def select_pairs(
    panel: Panel, candidates: Sequence[tuple[str, list[str]]], target: int, limits: Filter, ranking: Rewards
) -> list[Pair]:
    """For each source, the best candidate that clears both thresholds (equation 5 of the paper)."""
    # Candidates have no round trip, nor the token ids that a custom reward is promised.
    names = [name for name in ranking.active if name != "mis" and name not in ranking.custom]
    pairs: list[Pair] = []
    for start in track(range(0, len(candidates), CHUNK), "filtering"):
        chunk = candidates[start : start + CHUNK]
        passed = _filter(panel, [(x, y) for x, rewrites in chunk for y in rewrites if y and y != x], target, limits)
        if passed:
            totals = combine(panel.score(names, _rollouts(passed, target)), ranking) if names else [0.0] * len(passed)
            pairs += dict(pair for _, pair in sorted(zip(totals, passed, strict=True))).items()
    return pairs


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
