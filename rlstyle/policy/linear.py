"""Linear layers, where nearly all of the time goes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlstyle.policy.hardware import Precision, activation_dtype, cpu_has

Linear = Callable[[Tensor], Tensor]

PACKS = cpu_has("avx512_f")  # With narrower vectors, BLAS is as fast, and needs no second copy of the weights.
TYPICAL_ROWS = 64


def constant_linear(weight: Tensor, bias: Tensor, precision: Precision) -> Linear:
    """The fastest form of a layer whose weights will not change."""
    if precision == "int8":
        return QuantisedLinear(weight, bias)
    return float_linear(weight, bias, activation_dtype(precision))


def float_linear(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> PlainLinear:
    kind = PackedLinear if weight.is_cpu and PACKS else PlainLinear
    return kind(weight.detach().to(dtype), None if bias is None else bias.detach().to(dtype))


class PlainLinear:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight, bias

    def __call__(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class PackedLinear(PlainLinear):
    """Weights laid out once in oneDNN's blocked format, instead of on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
        self.bias = bias

    @cached_property
    def weight(self) -> Tensor:  # type: ignore[override]
        return self.packed.to_dense()

    @cached_property
    def transposed(self) -> PackedLinear:
        return PackedLinear(self.packed.to_dense().T, None)

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad and torch.is_grad_enabled():
            return _PackedProduct.apply(x, self)
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        ctx.layer = layer
        return layer(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.transposed(gradient), None


class QuantisedLinear:
    """int8 products with a scale for each token, so that no result depends on its batch. Inference only."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        integers, self.scales = _quantise_weights(weight.detach().float())
        self.weight = torch.ops.onednn.qlinear_prepack(integers, [TYPICAL_ROWS, weight.shape[1]])
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.bias = bias.detach().to(activation_dtype("int8"))

    def __call__(self, x: Tensor) -> Tensor:
        integers, scales = _quantise_rows(x)
        unsigned = integers.view(torch.uint8).bitwise_xor_(128)  # With signed input, oneDNN takes a very slow path.
        y = torch.ops.onednn.qlinear_pointwise.default(
            unsigned, 1.0, 128, self.weight, self.scales, self.zero_points, None, 1.0, 0, x.dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, y, scales, out=y)


def _quantise_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Without VNNI, x86 adds the products of two neighbours in 16 bits, so their sum must fit a byte as well."""
    pairs = F.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2))
    scales = torch.maximum(weight.abs().amax(1), (pairs[..., 0] + pairs[..., 1]).abs().amax(1)).clamp_min(1e-12) / 127
    return (weight / scales[:, None]).round().to(torch.int8), scales


def _quantise_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scratch = x.abs()
    # Positive floats sort like their bits, and the integer maximum is much faster in bf16.
    largest = scratch.view(torch.int16 if x.dtype == torch.bfloat16 else torch.int32).amax(-1, keepdim=True)
    scales = largest.view(x.dtype).clamp_min_(1e-12).div_(126)  # Not 127, which bf16 could round up to 128.
    return torch.div(x, scales, out=scratch).round_().to(torch.int8), scales


class AdaptedLinear:
    """A constant layer plus a trainable low-rank term."""

    def __init__(self, base: PlainLinear, down: Tensor, up: Tensor, scale: float) -> None:
        self.base, self.down, self.up, self.scale = base, down.T, up.T, scale

    def __call__(self, x: Tensor) -> Tensor:
        return self.base(x).addmm_(x @ self.down, self.up, alpha=self.scale)

    def merged(self) -> Linear:
        """One product instead of three, without gradients. It pays when the layer runs many times."""
        weight = torch.addmm(self.base.weight, self.up.T, self.down.T, alpha=self.scale)
        return float_linear(weight, self.base.bias, weight.dtype)
