"""A scorer on the user's own scale: ridge regression over what the backbone's frozen encoder makes of a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev

import torch
from safetensors.torch import load_file, save_file
from scipy.stats import spearmanr

from rlstyle.data.scores import Scored
from rlstyle.files import read_json, write_json
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.features import Features

WEIGHTS, SCALE = "grader.safetensors", "scale.json"
PENALTIES = (1, 10, 100, 300, 1000, 3000, 10_000, 30_000)
STEPS_IN_SPREAD = 5


@dataclass(frozen=True)
class Scale:
    lowest: float
    highest: float
    spread: float  # The scores' standard deviation.
    styles: list[float]  # Each style's mean grade.

    @property
    def step(self) -> float:
        """The unit in which a policy is told how far to go."""
        return self.spread / STEPS_IN_SPREAD

    def sign(self, target: int) -> int:
        return 1 if self.styles[target] > self.styles[1 - target] else -1


class Grader:
    def __init__(self, backbone: Backbone, folder: Path) -> None:
        self.features, self.scale = Features(backbone), Scale(**read_json(folder / SCALE))
        self.weights = load_file(folder / WEIGHTS)

    def __call__(self, texts: Sequence[str]) -> list[float]:
        if not texts:
            return []
        grades = self.features(texts) @ self.weights["slopes"] + self.weights["offset"]
        return grades.clamp(self.scale.lowest, self.scale.highest).tolist()


def train_grader(folder: Path, backbone: Backbone, scores: dict[str, Scored], piles: list[list[str]]) -> float:
    """Returns Spearman's correlation on dev sentences, whose error chooses the penalty."""
    features = Features(backbone)
    x, dev_x = (features([text for text, _ in scores[part]]).double() for part in ("train", "dev"))
    y, dev_y = (torch.tensor([score for _, score in scores[part]]).double() for part in ("train", "dev"))
    mean, spread = x.mean(0), x.std(0).clamp(min=1e-6)
    x = (x - mean) / spread
    gram, moments = x.T @ x, x.T @ (y - y.mean())
    fits = [torch.linalg.solve(gram + penalty * torch.eye(len(gram)), moments) / spread for penalty in PENALTIES]
    slopes = min(fits, key=lambda fit: float(((dev_x - mean) @ fit + y.mean() - dev_y).square().sum()))
    offset = y.mean() - mean @ slopes
    save_file({"slopes": slopes.float(), "offset": offset.float()}, folder / WEIGHTS)
    styles = [fmean((features(pile).double() @ slopes + offset).tolist()) for pile in piles]
    write_json(folder / SCALE, vars(Scale(float(y.min()), float(y.max()), pstdev(y.tolist()), styles)))
    return float(spearmanr(dev_x @ slopes, dev_y).statistic)
