"""Rewriting by gradient steps on a sentence's latent vector, under a penalty α on the distance from where it began."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice
from pathlib import Path

import torch
from torch import Tensor

from rlstyle.config import Edit
from rlstyle.files import read_json
from rlstyle.flow.autoencoder import Autoencoder, Slots, tokens_of
from rlstyle.flow.pieces import BLANK, Pieces
from rlstyle.flow.space import Space
from rlstyle.rewards.textcnn import StyleClassifier
from rlstyle.rewards.trigrams import Trigrams

SETTINGS = "edit.json"
PAPER_RATE = 0.2
DISTANCES = (2, 4, 7, 12, 20)  # In standard deviations. The search tries the α that leads about this far.

Change = dict[int, tuple[int, int]]  # New slots, by place.


@dataclass(frozen=True)
class Editor:
    pieces: Pieces
    autoencoder: Autoencoder
    space: Space
    judge: StyleClassifier  # It reads the decoded text, which the latent classifier never sees.
    trigrams: Trigrams
    settings: Edit

    @staticmethod
    def load(*folders: Path) -> "Editor":
        """From a run's model, or from the stages autoencoder, flow, guide, trigrams and transfer."""
        text, flow, guide, trigrams, transfer = folders if folders[1:] else folders * 5
        models = Pieces(text), Autoencoder.load(text), Space.load(flow), StyleClassifier(guide, guide)
        return Editor(*models, Trigrams(trigrams), Edit(**read_json(transfer / SETTINGS)))

    def vectors(self, texts: Sequence[str]) -> Tensor:
        return self.autoencoder.encode(self.pieces.encode(texts))

    def reconstruct(self, texts: Sequence[str]) -> list[str]:
        return [self._text(slots) for slots in self.autoencoder.decode(self.vectors(texts))]

    def rewrites(self, texts: Sequence[str], target: int) -> list[list[str]]:
        """Each text's rewrite, and then milder ones. A text too long for one vector has none."""
        rows = self.pieces.encode(texts)
        fitting = [index for index, row in enumerate(rows) if self.pieces.decode(row) == texts[index]]
        write = self._searched if self.settings.alpha is None else self._at_fixed_alpha
        found = dict(zip(fitting, write([rows[index] for index in fitting], target), strict=True)) if fitting else {}
        return [found.get(index, []) for index in range(len(texts))]

    def _at_fixed_alpha(self, rows: list[list[int]], target: int) -> list[list[str]]:
        """The paper's Algorithm 1."""
        start = self.space.flow(self.autoencoder.encode(rows))[0]
        alphas = start.new_full((len(rows), 1), self.settings.alpha or 0)
        z = self._descend(start, lambda odds: (target - odds.sigmoid()).square(), alphas, PAPER_RATE)
        return [[self._text(slots)] for slots in self._decode(z)]

    def _searched(self, rows: list[list[int]], target: int) -> list[list[str]]:
        """α falls for each sentence until its text is in the target style. Failing that, it keeps what came nearest."""

        def loss(odds: Tensor) -> Tensor:
            return -odds if target else odds  # Through a sigmoid, the gradient dies long before any token changes.

        vectors = self.autoencoder.encode(rows)
        start, plain = self.space.flow(vectors)[0], self.autoencoder.decode(vectors)
        slopes = self._gradient(start, loss).norm(dim=1, keepdim=True).clamp(min=1e-6)
        found = [[self.pieces.decode(row)] for row in rows]
        chances, waiting = self.judge.of_texts([texts[0] for texts in found], target), list(range(len(rows)))
        for distance in DISTANCES:
            alphas = slopes[waiting] / (2 * distance)
            moved = self._decode(self._descend(start[waiting], loss, alphas, PAPER_RATE / alphas))
            changes = [_changes(plain[index], slots) for index, slots in zip(waiting, moved, strict=True)]
            ladders = self._ladders([rows[index] for index in waiting], changes, target)
            for index, ladder in zip(waiting, ladders, strict=True):
                if ladder and ladder[-1][0] > chances[index]:
                    chances[index], found[index] = ladder[-1][0], [text for _, text in reversed(ladder)]
            if not (waiting := [index for index in waiting if chances[index] < self.settings.confidence]):
                break
        return found

    def _ladders(
        self, rows: list[list[int]], changes: list[list[Change]], target: int
    ) -> list[list[tuple[float, str]]]:
        """Texts with ever more of the changes that read well, the most telling first, until the judge is sure."""

        def judged(groups: list[list[Change]]) -> list[list[tuple[float, float, str]]]:
            texts = [self._changed(row, change) for row, group in zip(rows, groups, strict=True) for change in group]
            chances = self.judge.of_texts(texts, target) if texts else []
            flat = zip(chances, self.trigrams.unseen(texts), texts, strict=True)
            return [list(islice(flat, len(group))) for group in groups]

        sums: list[list[Change]] = []
        for group, (source, *singles) in zip(changes, judged([[{}, *group] for group in changes]), strict=True):
            useful = [n for n, (chance, unseen, _) in enumerate(singles) if chance > source[0] and unseen <= source[1]]
            useful.sort(key=lambda n: -singles[n][0])
            sums.append(list(accumulate((group[n] for n in useful), lambda total, change: total | change)))
        ladders = [[(chance, text) for chance, _, text in group] for group in judged(sums)]
        ends = [[n for n, (chance, _) in enumerate(each, 1) if chance >= self.settings.confidence] for each in ladders]
        return [ladder[: min(end, default=None)] for ladder, end in zip(ladders, ends, strict=True)]

    def _descend(self, start: Tensor, loss: Callable[[Tensor], Tensor], alphas: Tensor, rate: float | Tensor) -> Tensor:
        z = start
        for _ in range(self.settings.steps):
            z = z - rate * (self._gradient(z, loss) + 2 * alphas * (z - start))
        return z

    @torch.enable_grad()
    def _gradient(self, z: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
        z = z.detach().requires_grad_()
        return torch.autograd.grad(loss(self.space.classifier(z)).sum(), z)[0]

    def _decode(self, z: Tensor) -> list[Slots]:
        return self.autoencoder.decode(self.space.flow.inverse(z))

    def _text(self, slots: Slots) -> str:
        return self.pieces.decode(tokens_of(slots))

    def _changed(self, row: list[int], change: Change) -> str:
        return self._text([change.get(place, (token, BLANK)) for place, token in enumerate(row)])


@dataclass(frozen=True)
class FlowWriter:
    editor: Editor
    target: int

    def best(self, texts: Sequence[str]) -> list[list[str]]:
        return [each[:1] for each in self.editor.rewrites(texts, self.target)]

    def others(self, texts: Sequence[str], count: int) -> list[list[str]]:
        return [each[:count] for each in self.milder(texts)]

    def milder(self, texts: Sequence[str]) -> list[list[str]]:
        return [each[1:] for each in self.editor.rewrites(texts, self.target)]


def _changes(plain: Slots, moved: Slots) -> list[Change]:
    """Runs of slots that differ from the plain reconstruction, whose own mistakes so never reach a rewrite."""
    if len(plain) != len(moved):
        return []
    runs = groupby(range(len(plain)), lambda place: plain[place] != moved[place])
    return [{place: moved[place] for place in places} for differs, places in runs if differs]
