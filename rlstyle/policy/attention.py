"""Attention, in the form that is fastest at the length of a sentence."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor


def attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Queries [B, H, W, D / H], keys and values [B, H, K, D / H], and an additive mask [B, 1, W or 1, K]."""
    if queries.is_cuda:
        return F.scaled_dot_product_attention(queries, keys, values, mask)
    # The CPU's fused kernel, and even a matrix product of one row, spend their time starting up for each head.
    is_step = queries.shape[2] == 1 and not torch.is_grad_enabled()
    scores = _across_heads(queries, keys) if is_step and keys.dtype == torch.bfloat16 else queries @ keys.mT
    shares = _softmax(torch.add(mask, scores, alpha=queries.shape[-1] ** -0.5))
    if not is_step:
        return shares @ values
    rows, starts = _runs(shares.numel(), keys.shape[2])
    mixed = F.embedding_bag(rows, values.flatten(0, 2), starts, mode="sum", per_sample_weights=shares.flatten())
    return mixed.view_as(queries)


def _across_heads(queries: Tensor, keys: Tensor) -> Tensor:
    """Every head's keys against every head's query, in one product. In bf16 the waste costs less than the starts."""
    products = keys.flatten(1, 2) @ queries[:, :, 0].mT
    return products.unflatten(1, keys.shape[1:3]).diagonal(0, 1, 3).mT[:, :, None]


def _softmax(scores: Tensor) -> Tensor:
    """Along the last axis, PyTorch's is several times slower on rows that do not fill its vectors."""
    if scores.shape[-1] % 32 == 0:
        return scores.softmax(-1)
    return scores.movedim(-1, 0).contiguous().softmax(0).movedim(0, -1).contiguous()


@lru_cache(maxsize=8)
def _runs(count: int, length: int) -> tuple[Tensor, Tensor]:
    return torch.arange(count), torch.arange(0, count, length)
