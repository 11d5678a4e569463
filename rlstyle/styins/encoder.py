"""From example sentences to a style: their mean and spread, and then an inverse autoregressive flow."""

import torch
from torch import Tensor, nn

SIZE, HIDDEN, FLOW_STEPS = 32, 128, 6
OPEN_GATE = 2.0
FIRST_SCALE = 0.4  # Small enough to leave the pretrained model fluent.


class Standardise(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, features: Tensor) -> None:
        self.mean, self.spread = features.mean(0), features.std(0).clamp(min=1e-6)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread


class Made(nn.Module):
    """Each dimension's two outputs depend only on the dimensions before it, and on the context."""

    inward: Tensor
    outward: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first, self.context = nn.Linear(SIZE, HIDDEN), nn.Linear(SIZE, HIDDEN, bias=False)
        self.last = nn.Linear(HIDDEN, 2 * SIZE)
        degrees, hidden = torch.arange(SIZE), torch.arange(HIDDEN) % (SIZE - 1)
        self.register_buffer("inward", hidden[:, None] >= degrees, persistent=False)
        self.register_buffer("outward", degrees.repeat(2)[:, None] > hidden, persistent=False)

    def forward(self, z: Tensor, context: Tensor) -> Tensor:
        """One step of the flow, before the order of the dimensions is reversed."""
        hidden = nn.functional.linear(z, self.first.weight * self.inward, self.first.bias) + self.context(context)
        shift, gate = nn.functional.linear(hidden.relu(), self.last.weight * self.outward, self.last.bias).chunk(2, -1)
        return torch.lerp(shift, z, (gate + OPEN_GATE).sigmoid())


class StyleEncoder(nn.Module):
    """It reads the frozen backbone's features, and gives the vector that the generator adds to its source's tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.instance = nn.Sequential(
            nn.Linear(width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, SIZE), nn.LayerNorm(SIZE, elementwise_affine=False)
        )
        self.context = nn.Sequential(nn.Linear(SIZE, SIZE), nn.Tanh())
        self.flow = nn.ModuleList(Made() for _ in range(FLOW_STEPS))
        self.output = nn.Linear(SIZE, width, bias=False)

    def vectors(self, features: Tensor) -> Tensor:
        """One for each sentence."""
        return self.instance(self.standardise(features))

    def forward(self, features: Tensor, noise: float = 0) -> Tensor:
        vectors = self.vectors(features)
        z = mean = vectors.mean(0)
        if noise and len(vectors) > 1:
            z = mean + noise * torch.randn_like(mean) * (vectors.var(0) + 1e-10).sqrt()
        for step in self.flow:
            z = step(z, self.context(mean)).flip(0)
        return FIRST_SCALE * self.output(z)
