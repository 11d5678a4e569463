"""A Glow-style flow on vectors. Every layer returns its output and, for each row, its log-determinant."""

from typing import cast

import torch
from torch import Tensor, nn

SCALES = 3
HIDDEN = 128
JITTER = 0.05  # Added to every variance, which a small corpus would leave at 0 in some directions.


class Normalisation(nn.Module):
    """Glow's ActNorm. Unlike batch normalisation, it is the same map in training and after."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.shift, self.log_scale = nn.Parameter(torch.zeros(size)), nn.Parameter(torch.zeros(size))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (x + self.shift) * self.log_scale.exp(), self.log_scale.sum().expand(len(x))

    def inverse(self, y: Tensor) -> Tensor:
        return y / self.log_scale.exp() - self.shift


class Mixing(nn.Module):
    """An invertible linear map, as two triangular factors with unit diagonals. The normalisation holds the scale."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.triangles = nn.Parameter(torch.zeros(size, size))
        self.damping = size**-0.5  # Or Adam's steps, which are alike for every weight, would add up to a large one.

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = torch.addmm(x, x, self.triangles.triu(1), alpha=self.damping)
        return torch.addmm(x, x, self.triangles.tril(-1), alpha=self.damping), x.new_zeros(len(x))

    def inverse(self, y: Tensor) -> Tensor:
        triangles = self.damping * self.triangles
        for is_upper in (False, True):
            y = torch.linalg.solve_triangular(triangles, y, upper=is_upper, left=False, unitriangular=True)
        return y


class Coupling(nn.Module):
    """The first half scales and shifts the second, and they change places."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(size // 2, HIDDEN), nn.Linear(HIDDEN, size)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fixed, moved = x.chunk(2, 1)
        shift, log_scale = self._affine(fixed)
        return torch.cat([moved * log_scale.exp() + shift, fixed], 1), log_scale.sum(1)

    def inverse(self, y: Tensor) -> Tensor:
        moved, fixed = y.chunk(2, 1)
        shift, log_scale = self._affine(fixed)
        return torch.cat([fixed, (moved - shift) / log_scale.exp()], 1)

    def _affine(self, fixed: Tensor) -> tuple[Tensor, Tensor]:
        shift, log_scale = (self.output(self.hidden(fixed).relu()) / HIDDEN**0.5).chunk(2, 1)
        return shift, log_scale.tanh()


class Glow(nn.Module):
    """After each scale's `depth` steps, half of what is left is set aside. With no depth, it changes nothing."""

    def __init__(self, size: int, depth: int) -> None:
        super().__init__()
        kinds = (Normalisation, Mixing, Coupling)
        self.layers = [(size >> n, kind(size >> n)) for n in range(SCALES) for _ in range(depth) for kind in kinds]
        self.steps = nn.ModuleList(layer for _, layer in self.layers)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        total = x.new_zeros(len(x))
        for size, layer in self.layers:
            moved, log_determinant = layer(x[:, :size])
            x, total = torch.cat([moved, x[:, size:]], 1), total + log_determinant
        return x, total

    def inverse(self, z: Tensor) -> Tensor:
        for size, layer in reversed(self.layers):
            z = torch.cat([layer.inverse(z[:, :size]), z[:, size:]], 1)
        return z

    @torch.no_grad()
    def whiten(self, x: Tensor) -> None:
        """Begin as the linear map that gives `x` mean 0 and covariance 1."""
        if self.layers:
            normalisation, mixing = cast(tuple[Normalisation, Mixing], tuple(self.steps[:2]))
            identity = torch.eye(x.shape[1], device=x.device)
            factor = torch.linalg.cholesky(x.T.cov() + JITTER * identity, upper=True)
            whitening = torch.linalg.solve_triangular(factor, identity, upper=True)
            normalisation.shift.copy_(-x.mean(0))
            normalisation.log_scale.copy_(whitening.diagonal().log())
            mixing.triangles.copy_((whitening / whitening.diagonal()[:, None]).triu(1) / mixing.damping)
