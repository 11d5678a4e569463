"""Learning from a sample without repeating its forward pass.

Sampling has already put every prefix through the decoder's linear layers. The tape keeps those outputs, and the
learner takes them in place of the products, which it then needs only for the backward pass.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import torch
from torch import Tensor

from rlstyle.policy.linear import AdaptedLinear, Linear, PackedLinear
from rlstyle.policy.network import Block, Network


class Tape:
    """Valid until the policy's weights change."""

    def __init__(self) -> None:
        self.outputs: dict[int, list[Tensor]] = {}

    def __len__(self) -> int:
        return sum(map(len, self.outputs.get(0, [])))

    def recording(self, network: Network) -> Network:
        def record(index: int, layer: Linear) -> Linear:
            def call(x: Tensor) -> Tensor:
                self.outputs.setdefault(index, []).append(y := layer(x))
                return y

            return call

        return _with_products(network, record)

    def replaying(self, network: Network, rows: Tensor) -> Network:
        """`rows` [N] says where each node of the coming pass lies on the tape."""

        def replay(index: int, layer: Linear) -> Linear:
            if not (isinstance(layer, AdaptedLinear) and isinstance(layer.base, PackedLinear)):
                return layer
            if len(self.outputs[index]) > 1:
                self.outputs[index] = [torch.cat(self.outputs[index])]
            return lambda x: _Replayed.apply(x, layer.down, layer.up, layer, self.outputs[index][0], rows)

        return _with_products(network, replay)


def _with_products(network: Network, change: Callable[[int, Linear], Linear]) -> Network:
    numbers = count()

    def block(old: Block) -> Block:
        return Block(change(next(numbers), old.inward), change(next(numbers), old.outward), old.norm)

    names = ("self_attention", "cross_attention", "feed_forward")
    changes: list[dict[str, Any]] = [{n: block(getattr(layer, n)) for n in names} for layer in network.decoder.layers]
    layers = [replace(layer, **blocks) for layer, blocks in zip(network.decoder.layers, changes, strict=True)]
    return replace(network, decoder=replace(network.decoder, layers=layers))


class _Replayed(torch.autograd.Function):
    """An `AdaptedLinear` whose output is known."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, down: Tensor, up: Tensor, layer: Any, recorded: Tensor, rows: Tensor) -> Tensor:
        ctx.layer = layer
        ctx.save_for_backward(x, down, up)
        return recorded.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, down, up), scale = ctx.saved_tensors, ctx.layer.scale
        inner = (gradient @ up.T).mul_(scale)
        for_x = ctx.layer.base.transposed(gradient).addmm_(inner, down.T) if ctx.needs_input_grad[0] else None
        return for_x, x.T @ inner, (x @ down).mul_(scale).T @ gradient, None, None, None
