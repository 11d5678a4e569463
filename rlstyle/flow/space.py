"""The flow and the style classifier on its output, which are trained together."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from rlstyle.config import Flow
from rlstyle.flow.glow import JITTER, SCALES, Glow
from rlstyle.policy.hardware import default_device
from rlstyle.policy.learner import schedule
from rlstyle.progress import track

WEIGHTS = "flow.safetensors"
HIDDEN, DROPOUT, WEIGHT_DECAY = 64, 0.3, 3.0
FLOW_RATE = 0.1  # Of the classifier's.


class Space(nn.Module):
    def __init__(self, size: int, depth: int) -> None:
        super().__init__()
        self.flow = Glow(size, depth)
        self.classifier = nn.Sequential(
            nn.Dropout(DROPOUT), nn.Linear(size, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1), nn.Flatten(0)
        )

    @staticmethod
    def load(folder: Path) -> Space:
        weights = load_file(folder / WEIGHTS)
        depth = sum(name.endswith("triangles") for name in weights) // SCALES
        space = Space(weights["classifier.1.weight"].shape[1], depth)
        space.load_state_dict(weights)
        return space.to(default_device()).eval().requires_grad_(False)

    def log_odds(self, vectors: Tensor) -> Tensor:
        """Of style 1."""
        return self.classifier(self.flow(vectors)[0])

    def accuracy(self, styles: Sequence[Tensor]) -> float:
        hits = [(self.log_odds(vectors) > 0) == bool(style) for style, vectors in enumerate(styles)]
        return 100 * torch.cat(hits).float().mean().item()


def train_space(folder: Path, styles: Sequence[Tensor], unlabelled: Tensor, settings: Flow) -> None:
    """The loss is the flow's negative log-likelihood for a dimension, plus β times the classifier's cross-entropy."""
    labelled = torch.cat(list(styles))
    space, half = Space(labelled.shape[1], settings.depth).to(labelled.device), max(1, settings.batch_size // 2)
    first = settings.pretraining if settings.depth and len(unlabelled) else 0
    space.flow.whiten(torch.cat([labelled, unlabelled]) if first else labelled)
    optimizer = torch.optim.AdamW(space.classifier.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    optimizer.add_param_group({"params": list(space.flow.parameters()), "weight_decay": 0})
    labels, steps = torch.arange(2.0, device=labelled.device).repeat_interleave(half), settings.steps_for(len(labelled))

    for step in track(range(-first, steps), "flow"):
        rate = settings.learning_rate * schedule(step + first, steps + first)
        optimizer.param_groups[0]["lr"], optimizer.param_groups[1]["lr"] = rate, FLOW_RATE * rate
        piles = styles if step >= 0 else (unlabelled, unlabelled)
        vectors = torch.cat([pile[torch.randint(len(pile), (half,))] for pile in piles])
        z, log_determinant = space.flow(vectors + JITTER**0.5 * torch.randn_like(vectors))
        loss = (z.square().sum(1) / 2 - log_determinant).mean() / z.shape[1]
        if step >= 0:
            loss = loss + settings.beta * F.binary_cross_entropy_with_logits(space.classifier(z), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    save_file(space.state_dict(), folder / WEIGHTS)
