"""Decoding on a GPU, where launching kernels is the cost: shapes are fixed, so each step replays one CUDA graph.

It shares the network, the noise and the choice of tokens with the tree sampler, and gives the same samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from rlstyle.policy.choice import Decoding, Request, Sample
from rlstyle.policy.graphs import replayable
from rlstyle.policy.head import Vocabulary
from rlstyle.policy.network import Network, Sources
from rlstyle.policy.ragged import HIDDEN, Ragged, padded_size, round_up

STEPS_BETWEEN_CHECKS = 4
MAX_SHAPES = 6  # Each holds its own cache.


class StaticSampler:
    """Keeps the graphs for each shape of batch that it has seen. `network` is rebuilt inside them."""

    def __init__(self, network: Callable[[], Network], vocabulary: Vocabulary) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.loops: dict[tuple[object, ...], _Loop] = {}

    def run(self, requests: Sequence[Request], decoding: Decoding) -> list[list[Sample]]:
        device = self.vocabulary.ids.device
        rows = padded_size(len(requests), device, 1)
        padded = [*requests, *[requests[0]] * (rows - len(requests))]
        width = padded_size(max(len(request.source) for request in requests), device, 32)
        steps = padded_size(max(request.limit for request in requests), device, 2 * width)
        inputs = {
            "ids": torch.tensor([request.source + [0] * (width - len(request.source)) for request in padded]),
            "lengths": torch.tensor([len(request.source) for request in padded]),
            "limits": torch.tensor([request.limit for request in padded]),
            "own": self.vocabulary.table([self.vocabulary.missing(request.source) for request in padded]),
            "noise": decoding.noise(padded, steps),
        }
        shape = (decoding.temperature, *(tensor.shape for tensor in inputs.values()))
        if shape not in self.loops:
            if len(self.loops) == MAX_SHAPES:
                del self.loops[next(iter(self.loops))]
            self.loops[shape] = _Loop(self.network, decoding, {k: v.to(device) for k, v in inputs.items()})
        tokens, log_probs = self.loops[shape].run(inputs)
        return [_merge(tokens[row], log_probs[row]) for row in range(len(requests))]


def _merge(draws: list[list[int]], log_probs: list[float]) -> list[Sample]:
    samples: dict[tuple[int, ...], Sample] = {}
    for padded, log_prob in zip(draws, log_probs, strict=True):
        tokens = [token for token in padded if token >= 0]
        seen = samples.get(tuple(tokens))
        samples[tuple(tokens)] = replace(seen, count=seen.count + 1) if seen else Sample(tokens, log_prob, 1)
    return list(samples.values())


class _Loop:
    """All state lives in tensors that are changed in place, because a graph replays fixed addresses."""

    def __init__(self, network: Callable[[], Network], decoding: Decoding, inputs: dict[str, Tensor]) -> None:
        self.build, self.decoding, self.inputs = network, decoding, inputs
        self.device = inputs["ids"].device
        self.sources, self.steps, self.draws = inputs["noise"].shape
        self.prompt = torch.tensor(decoding.prompt, device=self.device)
        self.start = replayable(self._start, self.device)
        self.start()
        self.step = replayable(self._step, self.device)

    def run(self, inputs: dict[str, Tensor]) -> tuple[list[list[list[int]]], list[list[float]]]:
        for name, tensor in inputs.items():
            self.inputs[name].copy_(tensor)
        self.start()
        for taken in range(1, self.steps + 1):
            self.step()
            if taken % STEPS_BETWEEN_CHECKS == 0 and not self.alive.any():
                break
        return self.tokens[:, :, :taken].tolist(), self.log_probs.tolist()

    def _grid(self, ids: Tensor, positions: Tensor) -> Ragged:
        width = ids.shape[1]
        return Ragged(ids.flatten(), positions.expand_as(ids).flatten(), list(range(0, ids.numel(), width)), width)

    def _start(self) -> None:
        """Encode the sources, and read the prompt up to its last token."""
        ids, device, shape = self.inputs["ids"], self.device, (self.sources, self.draws)
        self.network = self.build()
        places = torch.arange(ids.shape[1], device=device)
        inside = places < self.inputs["lengths"][:, None]
        sources = Sources(self._grid(ids, places * inside), torch.where(inside, 0.0, HIDDEN)[:, None, None])
        self.memory = self.network.remember(sources)

        # Slot `position * draws + draw` holds that draw's token at that position.
        slots = torch.arange(round_up(self.steps + len(self.prompt), 16) * self.draws, device=device)
        self.own_slots = slots % self.draws == slots[: self.draws, None]
        self.slot_positions = slots // self.draws
        self.layers = [like.new_zeros(*like.shape[:3], len(slots), like.shape[4]) for like in self.memory.keys_values]
        self.position = torch.zeros(1, dtype=torch.long, device=device)
        self.alive = torch.ones(shape, dtype=torch.bool, device=device)
        self.tokens = torch.full((*shape, self.steps), -1, device=device)
        self.log_probs = torch.zeros(shape, device=device)
        self.columns = torch.cat([self.network.head.vocabulary.ids.expand(self.sources, -1), self.inputs["own"]], 1)
        for token in self.prompt[:-1]:
            self._read(token.expand(shape))
        self.last = self.prompt[-1].expand(shape).clone()

    def _read(self, tokens: Tensor) -> tuple[Tensor, Ragged]:
        nodes = self._grid(tokens, self.position * self.alive)
        mask = torch.where(self.own_slots & (self.slot_positions <= self.position), 0.0, HIDDEN)
        self.slots = self.position * self.draws + torch.arange(self.draws, device=self.device)
        hidden = self.network.decode(nodes, mask[None, None], self.memory, self)
        self.position += 1
        return hidden, nodes

    def extend(self, layer: int, keys_values: Tensor) -> Tensor:
        return self.layers[layer].index_copy_(3, self.slots, keys_values)

    def _step(self) -> None:
        hidden, nodes = self._read(self.last)
        step = self.position - len(self.prompt)
        logits = self.network.head.logits(hidden, nodes, self.inputs["own"])
        columns, log_probs = self.decoding.choose(logits, self.inputs["noise"].index_select(1, step).view(-1, 1))
        self.last.copy_(self.columns.gather(1, columns.reshape_as(self.last)))
        self.tokens.index_copy_(2, step, torch.where(self.alive, self.last, -1)[:, :, None])
        self.log_probs += log_probs.view_as(self.log_probs) * self.alive
        self.alive &= (self.last != self.decoding.end) & (step + 1 < self.inputs["limits"][:, None])
