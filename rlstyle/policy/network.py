"""BART's and mBART's forward pass, over a tree of prefixes for each source.

Sampling, drafting and learning differ only in the mask that they give the decoder, and in whether they keep a cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from rlstyle.policy.attention import attention
from rlstyle.policy.head import Head
from rlstyle.policy.linear import Linear
from rlstyle.policy.ragged import Ragged, visibility

Norm = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Block:
    """One residual block: two linear layers, with attention or an activation between them."""

    inward: Linear
    outward: Linear
    norm: Norm


@dataclass(frozen=True)
class Layer:
    self_attention: Block
    feed_forward: Block
    cross_attention: Block | None = None
    cross_keys_values: Linear | None = None


@dataclass(frozen=True)
class Stack:
    embed: Callable[[Tensor, Tensor], Tensor]
    layers: list[Layer]
    heads: int
    final_norm: Norm | None  # Only mBART has one, because it normalises before each block.


@dataclass(frozen=True)
class Sources:
    tokens: Ragged
    mask: Tensor  # [B, 1, 1, K]

    @staticmethod
    def of(rows: Sequence[list[int]], device: torch.device) -> Sources:
        tokens = Ragged.of(rows, [range(len(row)) for row in rows], device)
        return Sources(tokens, visibility([[(1 << len(row)) - 1] for row in rows], 1, tokens.width, device))


@dataclass(frozen=True)
class Memory:
    """Each source's keys and values for cross-attention, projected once for all of its samples."""

    keys_values: list[Tensor]  # For each layer, [2, B, H, K, D / H].
    mask: Tensor  # [B, 1, 1, K]

    def select(self, rows: Tensor) -> Memory:
        return Memory([layer.index_select(1, rows) for layer in self.keys_values], self.mask[rows])


class Cache(Protocol):
    def extend(self, layer: int, keys_values: Tensor) -> Tensor:
        """Store [2, B, H, W, D / H] and return all of the layer's keys and values."""


@dataclass(frozen=True)
class Network:
    encoder: Stack
    decoder: Stack
    head: Head
    activation: Callable[[Tensor], Tensor]
    dtype: torch.dtype

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def encode(self, sources: Sources) -> Tensor:
        """The encoder's states: [N, D]."""
        return self._run(self.encoder, sources.tokens, sources.mask, None, None)

    def remember(self, sources: Sources) -> Memory:
        states = self.encode(sources)
        projections = [layer.cross_keys_values for layer in self.decoder.layers]
        keys_values = [self._split(each(states), sources.tokens, self.decoder.heads) for each in projections if each]
        return Memory(keys_values, sources.mask.to(self.dtype))

    def decode(self, nodes: Ragged, mask: Tensor, memory: Memory, cache: Cache | None = None) -> Tensor:
        """The decoder's states [N, D], where `mask` [B, 1, W, K] shows each node its ancestors and itself."""
        return self._run(self.decoder, nodes, mask, memory, cache)

    def _run(self, stack: Stack, batch: Ragged, mask: Tensor, memory: Memory | None, cache: Cache | None) -> Tensor:
        mask = mask.to(self.dtype)

        def enter(block: Block, x: Tensor) -> Tensor:
            return block.inward(block.norm(x) if stack.final_norm else x)

        def leave(block: Block, x: Tensor, inner: Tensor) -> Tensor:
            x = block.outward(inner) + x
            return x if stack.final_norm else block.norm(x)

        def attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
            return batch.to_flat(attention(queries, keys, values, visible).transpose(1, 2))

        x = stack.embed(batch.ids, batch.positions)
        for index, layer in enumerate(stack.layers):
            projected = self._split(enter(layer.self_attention, x), batch, stack.heads)
            queries, keys, values = projected.unbind()
            if cache:
                keys, values = cache.extend(index, projected[1:]).unbind()
            x = leave(layer.self_attention, x, attend(queries, keys, values, mask))
            if memory and layer.cross_attention:
                queries = self._split(enter(layer.cross_attention, x), batch, stack.heads).squeeze(0)
                keys, values = memory.keys_values[index].unbind()
                x = leave(layer.cross_attention, x, attend(queries, keys, values, memory.mask))
            x = leave(layer.feed_forward, x, self.activation(enter(layer.feed_forward, x)))
        return stack.final_norm(x) if stack.final_norm else x

    def _split(self, flat: Tensor, batch: Ragged, heads: int) -> Tensor:
        """[N, parts * D] to [parts, B, H, W, D / H]."""
        parts = batch.to_grid(flat).unflatten(2, (-1, heads, self.head.weight.shape[1] // heads)).permute(2, 0, 3, 1, 4)
        return parts if parts.is_cuda or batch.width == 1 else parts.contiguous()
