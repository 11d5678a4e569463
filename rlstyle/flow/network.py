"""A Transformer autoencoder whose decoder sees one vector. A batch holds rows of one length, so nothing is padded.

The vector is the sentence's bag, and its order: a sum of its tokens' states, each multiplied by its place's key. The
decoder unbinds every place at once, and writes for each a token, or none, and perhaps a comma.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from rlstyle.flow.pieces import BLANK, MAX_TOKENS
from rlstyle.policy.attention import attention

WEIGHTS = "autoencoder.safetensors"
HEADS = ((-1, 2.0), (1, 2.0), (0, 0.7), (0, 0.05))  # Where each looks by default, and how narrowly.
LENGTH_MARK = 10  # Its norm, which is how many standard deviations it stands out by.
BAG_WIDTHS = 2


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
        x = x + self.mix(attention(query, key, value, bias[None].to(query.dtype)).transpose(1, 2).flatten(2))
        return x + self.narrow(self.widen(x))


class Network(nn.Module):
    marks: Tensor
    pauses: Tensor

    def __init__(self, tokens: int, pauses: Sequence[int], width: int, layers: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(tokens, width) / 4)
        self.encoder = nn.Sequential(Block(width), nn.LayerNorm(width))
        self.bind, self.unbind = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)
        self.unbind.weight.data.copy_(nn.init.orthogonal_(self.bind.weight).T)
        self.keys = nn.Parameter(torch.randn(MAX_TOKENS, 3 * width).sign())
        self.register_buffer("marks", torch.randn(MAX_TOKENS, 3 * width).sign() * LENGTH_MARK / (3 * width) ** 0.5)
        # Narrow, so that it tells the decoder what kind of sentence this is, and not which words it has.
        self.gist, self.hint = nn.Linear(BAG_WIDTHS * width, width // 4), nn.Linear(width // 4, width)
        nn.init.zeros_(self.hint.weight)
        self.decoder = nn.Sequential(*(Block(width) for _ in range(layers)), nn.LayerNorm(width))
        self.priors = nn.Parameter(torch.zeros(tokens))
        self.register_buffer("pauses", torch.tensor([BLANK, *pauses]))
        self.following = nn.Linear(width, len(self.pauses))

    @staticmethod
    def load(folder: Path) -> Network:
        weights = load_file(folder / WEIGHTS)
        tokens, width = weights["table"].shape
        blocks = sum(name.endswith("mix.weight") for name in weights)
        model = Network(tokens, weights["pauses"][1:].tolist(), width, blocks - 1)
        model.load_state_dict(weights)
        return model.eval().requires_grad_(False)

    def forward(self, rows: Tensor) -> Tensor:
        """[B, T] to their orders, [B, 3 × width]."""
        length = rows.shape[1]
        states = self.bind(self.encoder(_standard(F.embedding(rows, self.table))))
        return (_standard(states) * self.keys[:length]).sum(1) / length**0.5 + self.marks[length - 1]

    def lengths(self, orders: Tensor) -> list[int]:
        return ((orders @ self.marks.T).argmax(1) + 1).tolist()

    def states(self, bags: Tensor, orders: Tensor, length: int) -> Tensor:
        gist = F.dropout(_standard(self.gist(bags)), 0.1, self.training)
        places = self.unbind((orders - self.marks[length - 1])[:, None] * self.keys[:length])
        return self.decoder(_standard(places) + self.hint(gist)[:, None])

    def output(self, tokens: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """The output layer's weights and biases. Its rows have one norm, so a rare token is as easy to copy as any."""
        return 3 * F.normalize(self.table[tokens]), 4 * self.priors[tokens]


def _standard(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])
