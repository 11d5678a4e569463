"""Batches of rows of unequal length, flat for the linear layers and as a grid for attention."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

HIDDEN = -1e9  # Added to a score, it leaves no probability.


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def padded_size(size: int, device: torch.device, least: int) -> int:
    """On a GPU the next power of two, so that few shapes need a graph. On a CPU, padding only costs."""
    return max(least, 1 << (size - 1).bit_length()) if size and device.type == "cuda" else size


@dataclass(frozen=True)
class Ragged:
    """On a CPU the flat form leaves the padding out. On a GPU it is the grid itself, whose shape repeats."""

    ids: Tensor  # [N]
    positions: Tensor  # [N]
    starts: list[int]  # Where each row begins in the flat form.
    width: int
    token_of_cell: Tensor | None = None  # [B * W]; None when the flat form is the grid.
    cell_of_token: Tensor | None = None  # [N]

    @staticmethod
    def of(rows: Sequence[list[int]], positions: Sequence[Sequence[int]], device: torch.device) -> Ragged:
        lengths = [len(row) for row in rows]
        width, total = padded_size(max(lengths), device, 32), sum(lengths)
        flat = np.array([list(chain.from_iterable(rows)), list(chain.from_iterable(positions))])
        filled = (np.arange(width) < np.array(lengths)[:, None]).ravel()
        # oneDNN compiles a kernel for each new size, so sizes are rounded up with at least one dummy token.
        size = round_up(total + 1, 4 if total < 32 else 16 if total < 192 else 32 if total < 384 else 64)
        if device.type == "cuda" or size >= len(filled):
            grid = np.zeros((2, len(filled)), dtype=np.int64)
            grid[:, filled] = flat
            ids, places = torch.from_numpy(grid).to(device)
            return Ragged(ids, places, list(range(0, len(filled), width)), width)

        # Dummy tokens and empty cells point at each other, which keeps the gradient of both at zero.
        token_of_cell = np.where(filled, filled.cumsum() - 1, total)
        cell_of_token = np.pad(filled.nonzero()[0], (0, size - total), constant_values=filled.argmin())
        ids, places = torch.from_numpy(np.pad(flat, ((0, 0), (0, size - total))))
        starts = [0, *accumulate(lengths[:-1])]
        return Ragged(ids, places, starts, width, torch.from_numpy(token_of_cell), torch.from_numpy(cell_of_token))

    @property
    def rows(self) -> Tensor:
        """The row of each flat token: [N]."""
        cells = self.cell_of_token
        return (torch.arange(len(self.ids), device=self.ids.device) if cells is None else cells) // self.width

    def to_grid(self, flat: Tensor) -> Tensor:
        """[N, C] to [B, W, C]."""
        return _move(flat, self.token_of_cell, self.cell_of_token).view(len(self.starts), self.width, -1)

    def to_flat(self, grid: Tensor) -> Tensor:
        """[B, W, ...] to [N, C]."""
        return _move(grid.reshape(len(self.starts) * self.width, -1), self.cell_of_token, self.token_of_cell)


def _move(x: Tensor, index: Tensor | None, inverse: Tensor | None) -> Tensor:
    if index is None:
        return x
    return _Reorder.apply(x, index, inverse) if x.requires_grad else x.index_select(0, index)


class _Reorder(torch.autograd.Function):
    """`index_select` with a known inverse, which spares the backward pass a scatter."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.inverse), None, None


def visibility(rows: Sequence[list[int]], width: int, keys: int, device: torch.device) -> Tensor:
    """An attention mask [B, 1, W, K] from one bit set of visible keys for each query."""
    size = round_up(keys, 8) // 8
    # Padding sees the first key: a row that sees nothing gives NaN gradients in cuDNN's attention.
    packed = b"".join(bits.to_bytes(size, "little") for row in rows for bits in row + [1] * (width - len(row)))
    visible = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(-1, size), axis=1, count=keys, bitorder="little")
    return torch.where(torch.from_numpy(visible.view(bool)).to(device), 0.0, HIDDEN).view(len(rows), 1, width, keys)
