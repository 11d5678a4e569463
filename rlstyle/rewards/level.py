"""The style reward of a run that has scored sentences: how near a rewrite comes to the level that was asked for."""

import math
from pathlib import Path
from statistics import fmean

from rlstyle.graded.grader import Grader
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision
from rlstyle.rewards.panel import Rollouts

TOLERANCE = 2  # A miss of this many steps divides the reward by e.


class LevelReward:
    def __init__(self, backbone_folder: Path, folder: Path, precision: Precision | None) -> None:
        self.grader = Grader(Backbone.load(backbone_folder, precision), folder)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        """Where no steps are asked for, it passes a half midway between the styles, as a probability would."""
        texts = sorted({*rollouts.sources, *rollouts.outputs})
        grades = dict(zip(texts, self.grader(texts), strict=True))
        scale = self.grader.scale
        step = scale.sign(rollouts.target) * scale.step

        def reward(source: str, output: str, steps: int) -> float:
            if steps:
                return math.exp(-abs((grades[output] - grades[source]) / step - steps) / TOLERANCE)
            return 1 / (1 + math.exp((fmean(scale.styles) - grades[output]) / step / TOLERANCE))

        rows = zip(rollouts.sources, rollouts.outputs, rollouts.steps or [0] * len(rollouts.sources), strict=True)
        return [reward(*row) if row[1] else 0.0 for row in rows]
