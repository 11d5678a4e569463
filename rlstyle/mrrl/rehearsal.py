"""Which sources to explore, and for which to keep the rewrite that the stage began with.

Rewards are poorer judges than good pairs are. Left to them, "very rude" gives way to "not very friendly".
"""

from collections.abc import Sequence

from rlstyle import team
from rlstyle.graded.cues import cued
from rlstyle.mrrl.pairs import Pair
from rlstyle.mrrl.prompts import Prompt
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.rewards.panel import Panel, Rollouts

SURE = 0.9


def triage(prompts: list[Prompt], start: Seq2Seq, panel: Panel, target: int) -> tuple[list[Prompt], list[Pair]]:
    """The prompts to explore, and the pairs in which `start` already reaches the target style."""

    def attempts(rows: Sequence[Prompt]) -> list[Pair | None]:
        texts, references, steps = map(list, zip(*rows, strict=True))
        sources = list(map(cued, texts, steps, strict=True))
        outputs = start.codec.decode(start.greedy(start.codec.sources(sources)))
        chances = panel.score(["style"], Rollouts(texts, outputs, target, None, None, references, steps))["style"]
        return [(x, y) if chance > SURE else None for x, y, chance in zip(sources, outputs, chances, strict=True)]

    found = sorted(zip(prompts, team.spread(attempts, prompts), strict=True), key=lambda row: bool(row[1]))
    explored = max(team.size(), sum(not pair for _, pair in found))  # Every learner needs one.
    return [prompt for prompt, _ in found[:explored]], [pair for _, pair in found[explored:] if pair]
