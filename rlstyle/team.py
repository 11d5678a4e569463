"""Data parallelism. Every learner runs the same code on its share of each batch; alone, these calls cost nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

_alone = ContextVar("alone", default=False)


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() and not _alone.get() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def leads() -> bool:
    """The leader alone stores files and reports progress."""
    return rank() == 0


@contextmanager
def alone() -> Iterator[None]:
    """For work that the others take no part in."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def share[T](items: Sequence[T]) -> Sequence[T]:
    return items[len(items) * rank() // size() : len(items) * (rank() + 1) // size()]


def gather[T](items: Sequence[T]) -> list[T]:
    """Every learner's items, in the order of their shares."""
    parts = [items] * size()
    if size() > 1:
        dist.all_gather_object(parts, items)
    return [item for part in parts for item in part]


def spread[T](work: Callable[[Sequence[T]], Sequence[Any]], items: Sequence[T]) -> list[Any]:
    """`work(items)`, with each learner doing its share."""
    return gather(work(mine) if (mine := share(items)) else [])


def from_leader[T](work: Callable[[], T]) -> T:
    return gather([work()] if leads() else [])[0]


def total(*numbers: float) -> list[float]:
    return [sum(column) for column in zip(*gather([numbers]), strict=True)]


def add_gradients(weights: Sequence[Tensor]) -> None:
    if size() == 1:
        return
    flat = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights])
    dist.all_reduce(flat)
    for weight, gradient in zip(weights, flat.split([w.numel() for w in weights]), strict=True):
        weight.grad = gradient.view_as(weight)
