"""Learning from a sample without repeating its forward pass.

Sampling has already put every source and every prefix through the linear layers. The tape keeps those outputs, and the
learner takes them in place of the products, which it then needs only for the backward pass.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, Literal

import torch
from torch import Tensor

from rlstyle.policy.linear import AdaptedLinear, Linear, PackedLinear
from rlstyle.policy.network import Block, Layer, Network
from rlstyle.policy.ragged import Ragged

Side = Literal["source", "prefix"]  # Whose tokens a product reads.
Product = tuple[Side, int]


class Tape:
    """Valid until the policy's weights change."""

    def __init__(self) -> None:
        self.outputs: dict[Product, list[Tensor]] = defaultdict(list)
        self.source_starts: dict[tuple[int, ...], int] = {}

    def length(self, side: Side) -> int:
        """The row at which the next pass will be recorded."""
        return sum(map(len, self.outputs[side, 0]))

    def expect(self, sources: Sequence[list[int]], tokens: Ragged) -> None:
        """Note where sources will lie that are about to be encoded."""
        offset = self.length("source")
        self.source_starts |= {tuple(row): offset + start for row, start in zip(sources, tokens.starts, strict=True)}

    def source_rows(self, source: list[int]) -> range:
        start = self.source_starts[tuple(source)]
        return range(start, start + len(source))

    def recording(self, network: Network) -> Network:
        def record(product: Product, layer: Linear) -> Linear:
            def call(x: Tensor) -> Tensor:
                self.outputs[product].append(y := layer(x))
                return y

            return call

        return _with_products(network, record)

    def replaying(self, network: Network, rows: dict[Side, Tensor]) -> Network:
        """`rows` says where each token of the coming pass lies on the tape."""

        def replay(product: Product, layer: Linear) -> Linear:
            if not (isinstance(layer, AdaptedLinear) and isinstance(layer.base, PackedLinear)):
                return layer
            if len(self.outputs[product]) > 1:
                self.outputs[product] = [torch.cat(self.outputs[product])]
            recorded, side = self.outputs[product][0], product[0]
            return lambda x: _Replayed.apply(x, layer.down, layer.up, layer, recorded, rows[side])

        return _with_products(network, replay)


def laid_out(rows: Iterable[Sequence[int]], tokens: Ragged) -> Tensor:
    """Each sequence's tape rows, at its place in the flat form. Padding has no gradient, so any row serves for it."""
    flat = [0] * len(tokens.ids)
    for start, each in zip(tokens.starts, rows, strict=True):
        flat[start : start + len(each)] = each
    return torch.tensor(flat)


def _with_products(network: Network, change: Callable[[Product, Linear], Linear]) -> Network:
    numbers = {"source": count(), "prefix": count()}

    def linear(old: Linear, side: Side) -> Linear:
        return change((side, next(numbers[side])), old)

    def block(old: Block, side: Side) -> Block:
        return Block(linear(old.inward, side), linear(old.outward, side), old.norm)

    def layer(old: Layer, side: Side) -> Layer:
        return Layer(
            block(old.self_attention, side),
            block(old.feed_forward, side),
            old.cross_attention and block(old.cross_attention, side),
            linear(old.cross_keys_values, "source") if old.cross_keys_values else None,
        )

    return replace(
        network,
        encoder=replace(network.encoder, layers=[layer(each, "source") for each in network.encoder.layers]),
        decoder=replace(network.decoder, layers=[layer(each, "prefix") for each in network.decoder.layers]),
    )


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
