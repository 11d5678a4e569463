"""Attention, in the form that is fastest at the length of a sentence."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor


def attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Queries [B, H, W, D / H], keys and values [B, H, K, D / H], and an additive mask [B, 1, W or 1, K]."""
    if queries.is_cuda:
        return F.scaled_dot_product_attention(queries, keys, values, mask)
    # The CPU's fused kernel, and even a matrix product for one query, spend their time starting up for each head.
    lone = queries.shape[2] == 1 and not torch.is_grad_enabled()
    scores = (queries * keys).sum(-1)[:, :, None] if lone else queries @ keys.mT
    shares = torch.add(mask, scores, alpha=queries.shape[-1] ** -0.5).softmax(-1)
    if not lone:
        return shares @ values
    rows, starts = _runs(shares.numel(), keys.shape[2])
    mixed = F.embedding_bag(rows, values.flatten(0, 2), starts, mode="sum", per_sample_weights=shares.flatten())
    return mixed.view_as(queries)


@lru_cache(maxsize=8)
def _runs(count: int, length: int) -> tuple[Tensor, Tensor]:
    return torch.arange(count), torch.arange(0, count, length)
