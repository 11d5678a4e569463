"""Rewriting by gradient steps on a sentence's latent vector, under a penalty α on the distance from where it began."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from rlstyle.config import Edit
from rlstyle.files import read_json
from rlstyle.flow.autoencoder import Autoencoder
from rlstyle.flow.climb import Climb, ascend
from rlstyle.flow.space import Space
from rlstyle.policy.hardware import Precision
from rlstyle.rewards.textcnn import StyleClassifier
from rlstyle.rewards.trigrams import Trigrams

SETTINGS = "edit.json"
PAPER_RATE = 0.2
DISTANCES = (8, 24)  # In standard deviations. The search tries the α that leads about this far.


@dataclass(frozen=True)
class Editor:
    autoencoder: Autoencoder
    space: Space
    judge: StyleClassifier  # It reads the decoded text, which the latent classifier never sees.
    trigrams: Trigrams
    settings: Edit

    @staticmethod
    def load(*folders: Path, precision: Precision | None = None) -> Editor:
        """From a run's model, or from the stages autoencoder, flow, guide, trigrams and transfer."""
        text, flow, guide, trigrams, transfer = folders if folders[1:] else folders * 5
        models = Autoencoder(text, precision), Space.load(flow), StyleClassifier(guide, guide)
        return Editor(*models, Trigrams(trigrams), Edit(**read_json(transfer / SETTINGS)))

    def rewrites(self, texts: Sequence[str], target: int) -> list[list[str]]:
        """Each text's rewrite, and then milder ones. A text too long for one vector has none."""
        pieces = self.autoencoder.pieces
        rows = {text: row for text, row in zip(texts, pieces.encode(texts), strict=True) if pieces.decode(row) == text}
        write = self._searched if self.settings.alpha is None else self._at_fixed_alpha
        found = dict(zip(rows, write(list(rows), list(rows.values()), target), strict=True)) if rows else {}
        return [found.get(text, []) for text in texts]

    def _at_fixed_alpha(self, texts: list[str], rows: list[list[int]], target: int) -> list[list[str]]:
        """The paper's Algorithm 1."""
        start = self.space.flow(self.autoencoder.bags(texts))[0]
        alphas = start.new_full((len(rows), 1), self.settings.alpha or 0)
        z = self._descend(start, lambda odds: (target - odds.sigmoid()).square(), alphas, PAPER_RATE)
        return [[text] for text in self.autoencoder.decode(self.space.flow.inverse(z), self.autoencoder.orders(rows))]

    def _searched(self, texts: list[str], rows: list[list[int]], target: int) -> list[list[str]]:
        """α falls for each sentence until its text is in the target style. Failing that, it keeps what came nearest."""
        sign, coder, settings = 2 * target - 1, self.autoencoder, self.settings
        goal = math.log(settings.confidence / (1 - settings.confidence))

        def loss(odds: Tensor) -> Tensor:
            return -sign * odds  # Through a sigmoid, the gradient dies long before any token changes.

        def judge(texts: list[str]) -> list[float]:
            return [sign * odds for odds in self.judge.log_odds(texts)]

        start, orders = self.space.flow(coder.bags(texts))[0], coder.orders(rows)
        slopes = self._gradient(start, loss).norm(dim=1, keepdim=True).clamp(min=1e-6)
        beginnings = list(zip(rows, judge(texts), self.trigrams.unseen(texts), strict=True))
        best = [Climb(*each, []) for each in beginnings]
        for distance in DISTANCES:
            if not (waiting := [index for index, climb in enumerate(best) if climb.odds < goal]):
                break
            alphas = slopes[waiting] / (2 * distance)
            bags = self.space.flow.inverse(self._descend(start[waiting], loss, alphas, PAPER_RATE / alphas))
            offers = coder.changes(bags, orders[waiting], [rows[index] for index in waiting], settings.least_chance)
            climbs = [Climb(*beginnings[index], changes) for index, changes in zip(waiting, offers, strict=True)]
            ascend(climbs, coder.pieces, self.trigrams, judge, goal)
            for index, climb in zip(waiting, climbs, strict=True):
                best[index] = max(best[index], climb, key=lambda each: each.odds)
        return [climb.rungs[::-1] or [text] for climb, text in zip(best, texts, strict=True)]

    def _descend(self, start: Tensor, loss: Callable[[Tensor], Tensor], alphas: Tensor, rate: float | Tensor) -> Tensor:
        z = start
        for _ in range(self.settings.steps):
            z = z - rate * (self._gradient(z, loss) + 2 * alphas * (z - start))
        return z

    @torch.enable_grad()
    def _gradient(self, z: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
        z = z.detach().requires_grad_()
        return torch.autograd.grad(loss(self.space.classifier(z)).sum(), z)[0]
