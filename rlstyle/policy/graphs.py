"""CUDA graphs, which replace hundreds of kernel launches with one."""

from collections.abc import Callable

import torch


def replayable(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Record `work` for replay on the same tensors. It runs once first, so that libraries set themselves up."""
    if device.type != "cuda":
        return work
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay
