"""Views of a transformers model as a `Network`. The model owns the weights; a view decides how they are multiplied."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlstyle.policy.head import Head, Vocabulary
from rlstyle.policy.linear import Linear, PlainLinear
from rlstyle.policy.network import Block, Layer, Network, Norm, Stack

# Makes one product out of modules that read the same input.
Fuse = Callable[[Sequence[Any]], Linear]
MakeLinear = Callable[[Tensor, Tensor], Linear]


def assemble(model: Any, head: Head, fuse: Fuse, dtype: torch.dtype, fuse_stepwise: Fuse | None = None) -> Network:
    """`fuse_stepwise`, if given, makes the products that decoding repeats for every token."""

    def norm(module: torch.nn.LayerNorm) -> Norm:
        shape, weight, bias = module.normalized_shape, module.weight.to(dtype), module.bias.to(dtype)
        return lambda x: torch.layer_norm(x, shape, weight, bias, module.eps)

    def layer(module: Any) -> Layer:
        own, cross = module.self_attn, getattr(module, "encoder_attn", None)
        make = fuse_stepwise if cross and fuse_stepwise else fuse
        attention = Block(
            make([own.q_proj, own.k_proj, own.v_proj]), make([own.out_proj]), norm(module.self_attn_layer_norm)
        )
        feed_forward = Block(make([module.fc1]), make([module.fc2]), norm(module.final_layer_norm))
        if cross is None:
            return Layer(attention, feed_forward)
        cross_attention = Block(make([cross.q_proj]), make([cross.out_proj]), norm(module.encoder_attn_layer_norm))
        return Layer(attention, feed_forward, cross_attention, fuse([cross.k_proj, cross.v_proj]))

    def stack(module: Any) -> Stack:
        places, normalise = module.embed_positions, norm(module.layernorm_embedding)

        def embed(ids: Tensor, positions: Tensor) -> Tensor:
            return normalise(
                (module.embed_tokens(ids) + F.embedding(positions + places.offset, places.weight)).to(dtype)
            )

        final_norm = norm(module.layer_norm) if hasattr(module, "layer_norm") else None
        return Stack(embed, [layer(each) for each in module.layers], module.layers[0].self_attn.num_heads, final_norm)

    encoder, decoder = model.model.encoder, model.model.decoder
    return Network(stack(encoder), stack(decoder), head, decoder.layers[0].activation_fn.forward, dtype)


def assemble_head(model: Any, vocabulary: Vocabulary, linear: MakeLinear) -> Head:
    weight, bias = model.lm_head.weight, model.final_logits_bias[0]
    ids = F.pad(vocabulary.ids, (0, -len(vocabulary) % 64))  # Matrix kernels are fastest on round sizes.
    return Head(vocabulary, linear(F.embedding(ids, weight), bias[ids]), weight, bias)


def trainable_linear(weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Linear:
    return PlainLinear(weight.to(dtype), bias.to(dtype))


def joined(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors))
