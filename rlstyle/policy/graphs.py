"""CUDA graphs, which replace hundreds of kernel launches with one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def replayable(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Record `work` for replay on the same tensors. It runs once first, so that libraries set themselves up."""
    if device.type != "cuda":
        return work
    work()
    return _record(work)[0].replay


def _record(work: Callable[[], Any], pool: Any = None) -> tuple[torch.cuda.CUDAGraph, Any]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
        return graph, work()


class Recordings:
    """The forward and backward graphs of one function, for each shape of input, in one pool of memory."""

    def __init__(self) -> None:
        self.pool: Any = None
        self.gradients: list[Tensor] = []  # Shared too, or every shape would keep a copy of the model's size.
        self.recorded: dict[tuple[object, ...], _Recording] = {}

    def run(self, function: Callable[[], Tensor], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
        """`function` reads `inputs`, and is differentiated with respect to `weights`."""
        shape = (bool(weights), *(tensor.shape for tensor in inputs))
        if shape not in self.recorded:
            self.pool = self.pool or torch.cuda.graph_pool_handle()
            if weights and not self.gradients:
                self.gradients = [torch.zeros_like(weight) for weight in weights]
            self.recorded[shape] = _Recording(function, inputs, weights, self.gradients, self.pool)
        recording = self.recorded[shape]
        for recorded, given in zip(recording.inputs, inputs, strict=True):
            recorded.copy_(given)
        return _Replay.apply(recording, *weights)


class _Recording:
    def __init__(
        self,
        function: Callable[[], Tensor],
        inputs: Sequence[Tensor],
        weights: Sequence[Tensor],
        gradients: list[Tensor],
        pool: Any,
    ) -> None:
        self.inputs, self.gradients = inputs, gradients
        self.upstream = _rehearse(function, weights)
        self.forward, output = _record(function, pool)
        self.output = output.detach()

        def differentiate() -> None:
            torch._foreach_copy_(gradients, torch.autograd.grad(output, weights, self.upstream))

        if weights:
            self.backward, _ = _record(differentiate, pool)


def _rehearse(function: Callable[[], Tensor], weights: Sequence[Tensor]) -> Tensor:
    output = function()
    upstream = torch.zeros_like(output)
    if weights:
        torch.autograd.grad(output, weights, upstream)
    return upstream


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, *weights: Tensor) -> Tensor:
        ctx.recording = recording
        recording.forward.replay()
        return recording.output.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        ctx.recording.upstream.copy_(upstream)
        ctx.recording.backward.replay()
        return None, *(gradient.detach() for gradient in ctx.recording.gradients)
