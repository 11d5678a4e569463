"""A policy that writes whichever style it is steered to."""

from dataclasses import replace

import torch
from torch import Tensor

from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision
from rlstyle.policy.network import Network
from rlstyle.policy.policy import Policy, Snapshot


class Generator(Policy):
    """`style` is added to every source token. It is set in place, where a GPU's recorded graphs will find it."""

    def __init__(self, backbone: Backbone, rank: int | None) -> None:
        super().__init__(backbone, rank)
        self.style = torch.zeros(backbone.model.config.d_model, device=self.device, requires_grad=True)
        self.weights["style"] = self.style

    @torch.no_grad()
    def steer(self, style: Tensor) -> None:
        self.style.copy_(style)

    def network(self) -> Network:
        return self._steered(super().network())

    def sampling_network(self) -> Network:
        return self._steered(super().sampling_network()) if self.rank else self.network()

    def snapshot(self, precision: Precision | None = None) -> Snapshot:
        """It is steered along with the generator."""
        return Snapshot(self.backbone, self._steered(super().snapshot(precision).network()))

    def _steered(self, network: Network) -> Network:
        def embed(ids: Tensor, positions: Tensor) -> Tensor:
            return network.encoder.embed(ids, positions) + self.style.to(network.dtype)

        return replace(network, encoder=replace(network.encoder, embed=embed))
