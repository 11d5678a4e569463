"""A Transformer autoencoder whose decoder sees one vector. A batch holds rows of one length, so nothing is padded.

The vector's first quarter is a bag of the sentence's tokens. The rest is a sum of their states, each multiplied by
its place's key. The decoder unbinds every place at once, and writes for each a token, or none, and perhaps a comma.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from rlstyle.flow.pieces import BLANK, MAX_TOKENS
from rlstyle.policy.hardware import default_device

WEIGHTS = "autoencoder.safetensors"
HEADS = ((-1, 2.0), (1, 2.0), (0, 0.7), (0, 0.05))  # Where each looks by default, and how narrowly.
LENGTH_MARK = 10  # Its norm, which is how many standard deviations it stands out by.
BATCH_TOKENS = 2048

Slots = list[tuple[int, int]]  # For each place, its token and a comma after it. Either may be blank.


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(inplace=True))
        self.narrow = nn.Linear(2 * width, width)
        for layer in (self.mix, self.narrow):
            nn.init.zeros_(layer.weight)  # So the untrained model copies.

    def forward(self, x: Tensor) -> Tensor:
        places = torch.arange(x.shape[1], device=x.device)
        bias = torch.stack([-slope * (places - places[:, None] - offset).abs() for offset, slope in HEADS])
        query, key, value = self.project(x).unflatten(2, (3, len(HEADS), -1)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(F.scaled_dot_product_attention(query, key, value, bias[None]).transpose(1, 2).flatten(2))
        return x + self.narrow(self.widen(x))


class Autoencoder(nn.Module):
    marks: Tensor
    pauses: Tensor

    def __init__(self, tokens: int, pauses: Sequence[int], width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.table = nn.Parameter(torch.randn(tokens, width) / 4)
        self.bag = nn.EmbeddingBag(tokens, width, mode="sum", padding_idx=BLANK)
        self.encoder = nn.Sequential(Block(width), nn.LayerNorm(width))
        self.bind, self.unbind = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)
        self.unbind.weight.data.copy_(nn.init.orthogonal_(self.bind.weight).T)
        self.keys = nn.Parameter(torch.randn(MAX_TOKENS, 3 * width).sign())
        self.register_buffer("marks", torch.randn(MAX_TOKENS, 3 * width).sign() * LENGTH_MARK / (3 * width) ** 0.5)
        # Narrow, so that it tells the decoder what kind of sentence this is, and not which words it has.
        self.gist, self.hint = nn.Linear(width, width // 4), nn.Linear(width // 4, width)
        nn.init.zeros_(self.hint.weight)
        self.decoder = nn.Sequential(*(Block(width) for _ in range(layers)), nn.LayerNorm(width))
        self.priors = nn.Parameter(torch.zeros(tokens))
        self.register_buffer("pauses", torch.tensor([BLANK, *pauses]))
        self.following = nn.Linear(width, len(self.pauses))

    @staticmethod
    def load(folder: Path) -> "Autoencoder":
        weights = load_file(folder / WEIGHTS)
        tokens, width = weights["table"].shape
        blocks = sum(name.endswith("mix.weight") for name in weights)
        model = Autoencoder(tokens, weights["pauses"][1:].tolist(), width, blocks - 1)
        model.load_state_dict(weights)
        return model.to(default_device()).eval().requires_grad_(False)

    def forward(self, rows: Tensor, bags: Tensor) -> Tensor:
        """[B, T] to [B, 4 × width]. In training, `rows` are corrupted and `bags` are not."""
        length = rows.shape[1]
        states = self.bind(self.encoder(_standard(F.embedding(rows, self.table))))
        order = (_standard(states) * self.keys[:length]).sum(1) / length**0.5 + self.marks[length - 1]
        return torch.cat([_standard(self.bag(bags)), order], 1)

    def states(self, vectors: Tensor, length: int) -> Tensor:
        bag, order = vectors[:, : self.width], vectors[:, self.width :] - self.marks[length - 1]
        gist = F.dropout(_standard(self.gist(bag)), 0.1, self.training)
        return self.decoder(_standard(self.unbind(order[:, None] * self.keys[:length])) + self.hint(gist)[:, None])

    def output(self, tokens: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """The output layer's weights and biases. Its rows have one norm, so a rare token is as easy to copy as any."""
        return 3 * F.normalize(self.table[tokens]), 4 * self.priors[tokens]

    def encode(self, rows: Sequence[list[int]]) -> Tensor:
        vectors = self.table.new_empty(len(rows), 4 * self.width)
        for _, indices in by_length(map(len, rows), lambda length: BATCH_TOKENS // length):
            batch = torch.tensor([rows[index] for index in indices], device=vectors.device)
            vectors[indices] = self(batch, batch)
        return vectors

    def decode(self, vectors: Tensor) -> list[Slots]:
        lengths, output = (vectors[:, self.width :] @ self.marks.T).argmax(1) + 1, self.output()
        found: dict[int, Slots] = {}
        for length, indices in by_length(lengths.tolist(), lambda length: BATCH_TOKENS // length):
            states = self.states(vectors[indices], length)
            own = F.linear(states, *output).cpu().numpy().argmax(2).tolist()  # NumPy's is far faster.
            rows = zip(indices, own, self.pauses[self.following(states).argmax(2)].tolist(), strict=True)
            found |= {index: list(zip(first, second, strict=True)) for index, first, second in rows}
        return [found[index] for index in range(len(vectors))]


def by_length(lengths: Iterable[int], size: Callable[[int], int]) -> Iterator[tuple[int, list[int]]]:
    """Batches of indices whose lengths are equal, each with that length."""
    groups = defaultdict(list)
    for index, length in enumerate(lengths):
        groups[length].append(index)
    for length, indices in groups.items():
        yield from ((length, indices[at : at + size(length)]) for at in range(0, len(indices), size(length)))


def tokens_of(slots: Slots) -> list[int]:
    return [token for slot in slots for token in slot if token != BLANK]


def _standard(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])
