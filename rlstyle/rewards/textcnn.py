"""The style reward: a TextCNN's probability of the target style."""

import math
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from rlstyle.config import Fit
from rlstyle.files import read_json
from rlstyle.progress import track
from rlstyle.rewards.lexicon import PAD, UNKNOWN, WORDS, Lexicon, WordList, balanced_batch, padded
from rlstyle.rewards.panel import Rollouts

WEIGHTS = "textcnn.safetensors"
EMBEDDING, FILTERS, WIDTHS = 128, 64, (1, 3, 5)
WORD_DROPOUT = 0.1  # It also teaches the classifier to read masked sentences.
BATCH, CHECKED_ROWS = 128, 512
CHECKS = 20


class TextCnn(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding = embedding
        self.filters = nn.ModuleList(nn.Conv1d(EMBEDDING, FILTERS, width, padding="same") for width in WIDTHS)
        self.output = nn.Sequential(nn.Dropout(0.3), nn.Linear(FILTERS * len(WIDTHS), 2))

    def forward(self, ids: Tensor) -> Tensor:
        return self.output(self.features(ids))

    def features(self, ids: Tensor) -> Tensor:
        embedded = self.embedding(ids).mT
        features = torch.cat([convolve(embedded) for convolve in self.filters], 1).relu() * (ids != PAD)[:, None]
        return features.amax(2)


class StyleClassifier:
    def __init__(self, lexicon_folder: Path, folder: Path) -> None:
        self.lexicon = WordList(read_json(lexicon_folder / WORDS))
        self.network = TextCnn(nn.Embedding(len(self.lexicon), EMBEDDING)).eval()
        self.network.load_state_dict(load_file(folder / WEIGHTS))

    @torch.no_grad()
    def _logits(self, rows: Sequence[list[int]]) -> Tensor:
        logits = torch.empty(len(rows), 2)
        for indices in torch.tensor(list(map(len, rows))).argsort(stable=True).split(BATCH):  # To spare padding.
            logits[indices] = self.network(padded([rows[index] for index in indices.tolist()]))
        return logits

    def probabilities(self, rows: Sequence[list[int]], style: int) -> Tensor:
        return self._logits(rows).softmax(1)[:, style]

    def log_odds(self, texts: Sequence[str]) -> list[float]:
        """Of style 1."""
        return self._logits([self.lexicon.ids(text) for text in texts]).diff()[:, 0].tolist() if texts else []

    @torch.no_grad()
    def features(self, texts: Sequence[str]) -> list[list[float]]:
        return [self.network.features(padded([self.lexicon.ids(text)]))[0].tolist() for text in texts]

    def of_texts(self, texts: Sequence[str], style: int) -> list[float]:
        rows = [self.lexicon.ids(text) for text in texts]
        return (self.probabilities(rows, style) * torch.tensor([bool(row) for row in rows])).tolist()

    def __call__(self, rollouts: Rollouts) -> list[float]:
        return self.of_texts(rollouts.outputs, rollouts.target)


def train_classifier(
    folder: Path, lexicon: Lexicon, train: list[list[str]], dev: list[list[str]], settings: Fit
) -> None:
    """Keeps the weights that do best on dev text. Later ones know a small corpus by heart, and reward chance words."""
    rows, held_out = ([[lexicon.ids(line) for line in lines] for lines in part] for part in (train, dev))
    network = TextCnn(lexicon.embedding(EMBEDDING))
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    steps = settings.steps_for(sum(map(len, rows)))
    best_loss, best = math.inf, network.state_dict()
    for step in track(range(steps), "style classifier"):
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - step / steps)
        ids, styles = balanced_batch(rows, settings.batch_size)
        ids = ids.masked_fill((torch.rand(ids.shape) < WORD_DROPOUT) & (ids != PAD), UNKNOWN)
        optimizer.zero_grad()
        F.cross_entropy(network.train()(ids), styles).backward()
        optimizer.step()
        if (steps - 1 - step) % max(1, steps // CHECKS) == 0 and (loss := _loss(network, held_out)) < best_loss:
            best_loss, best = loss, deepcopy(network.state_dict())
    save_file(best, folder / WEIGHTS)


@torch.no_grad()
def _loss(network: TextCnn, rows: list[list[list[int]]]) -> float:
    return -sum(
        network.eval()(padded(rows[style][:CHECKED_ROWS])).log_softmax(1)[:, style].mean().item() for style in (0, 1)
    )
