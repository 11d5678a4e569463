"""Decoding on a CPU, where arithmetic is the cost: every distinct prefix is computed once, and nothing else."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from rlstyle.policy.choice import Decoding, Request, Sample
from rlstyle.policy.draft import draft
from rlstyle.policy.network import Network, Sources
from rlstyle.policy.ragged import Ragged, round_up, visibility
from rlstyle.policy.tape import Tape

# A pass over fewer tokens than this mostly waits for weights, so drafted tokens ride along almost free.
DRAFT_BUDGET = 40
CACHE_BLOCK = 16
BULK_CACHE_BLOCK = 4  # Where many rows each grow by one slot a pass, reading empty slots costs more than growing.


@dataclass(slots=True)
class Branch:
    """A prefix, and the draws of one source that share it."""

    source: int
    draws: list[int]
    tokens: list[int]
    log_prob: float
    ancestors: int  # A bit for each cache slot that holds this prefix.
    tape_rows: list[int]


@dataclass(slots=True)
class Probe:
    """A branch's unread tokens, then its draft, placed from `column` on in its source's row."""

    branch: Branch
    column: int
    unread: int
    drafted: list[int]


class GrowingCache:
    """Grows in blocks and is attended to whole, since a slice of it would be copied for every product."""

    def __init__(self, block: int) -> None:
        self.layers: dict[int, Tensor] = {}
        self.block, self.used = block, 0

    def size_with(self, slots: int) -> int:
        return round_up(self.used + slots, self.block)

    def extend(self, layer: int, keys_values: Tensor) -> Tensor:
        width = keys_values.shape[3]
        stored = self.layers.get(layer, keys_values[:, :, :, :0])
        if missing := self.size_with(width) - stored.shape[3]:
            stored = self.layers[layer] = F.pad(stored, (0, 0, 0, missing))
        stored[:, :, :, self.used : self.used + width] = keys_values
        return stored

    def select(self, rows: Tensor) -> None:
        self.layers = {layer: stored.index_select(1, rows) for layer, stored in self.layers.items()}


class TreeSampler:
    """Decodes one batch. Each source has a row of the cache, in which its branches see only their own ancestors."""

    def __init__(
        self,
        network: Network,
        requests: Sequence[Request],
        decoding: Decoding,
        draft_budget: int = DRAFT_BUDGET,
        tape: Tape | None = None,
    ) -> None:
        self.network, self.requests, self.decoding, self.draft_budget = network, requests, decoding, draft_budget
        self.vocabulary = network.head.vocabulary
        self.own = [self.vocabulary.missing(request.source) for request in requests]
        opening = len(decoding.prompt) - 1
        self.texts = [each.source[opening : each.source.index(decoding.end, opening)] for each in requests]
        self.own_table = self.vocabulary.table(self.own)
        self.noise = decoding.noise(requests, max(request.limit for request in requests))
        sources, self.tape_row = Sources.of([request.source for request in requests], network.device), 0
        if tape:
            tape.expect([request.source for request in requests], sources.tokens)
            self.network, self.tape_row = tape.recording(network), tape.length("prefix")
        is_bulk = decoding.draws == 1 and len(requests) > draft_budget
        self.memory = self.network.remember(sources)
        self.cache = GrowingCache(BULK_CACHE_BLOCK if is_bulk else CACHE_BLOCK)
        self.rows = {source: source for source in range(len(requests))}

    def run(self) -> list[list[Sample]]:
        branches = [Branch(source, list(range(self.decoding.draws)), [], 0.0, 0, []) for source in self.rows]
        finished: list[Branch] = []
        while branches:
            self._drop_finished_rows(branches)
            grown, branches = self._advance(branches), []
            for branch in grown:
                (finished if self._is_over(branch) else branches).append(branch)
        samples: list[list[Sample]] = [[] for _ in self.requests]
        for branch in sorted(finished, key=lambda branch: branch.draws[0]):
            samples[branch.source].append(Sample(branch.tokens, branch.log_prob, len(branch.draws), branch.tape_rows))
        return samples

    def _is_over(self, branch: Branch) -> bool:
        return branch.tokens[-1] == self.decoding.end or len(branch.tokens) == self.requests[branch.source].limit

    def _drop_finished_rows(self, branches: list[Branch]) -> None:
        """Finished rows already skip the linear layers. Copying pays once enough of them burden attention."""
        alive = sorted({branch.source for branch in branches})
        if len(alive) <= 0.7 * len(self.rows):
            kept = torch.tensor([self.rows[source] for source in alive])
            self.memory, self.own_table, self.noise = self.memory.select(kept), self.own_table[kept], self.noise[kept]
            self.cache.select(kept)
            self.rows = {source: row for row, source in enumerate(alive)}

    def _advance(self, branches: list[Branch]) -> list[Branch]:
        """One pass of the decoder, which lengthens every branch by at least a token."""
        probes, nodes, mask = self._lay_out(branches)
        hidden = self.network.decode(nodes, mask, self.memory, self.cache)
        steps = (nodes.positions + 1 - len(self.decoding.prompt)).clamp_(min=0)
        logits = self.network.head.logits(hidden, nodes, self.own_table)
        columns, log_probs = (each.tolist() for each in self.decoding.choose(logits, self.noise[nodes.rows, steps]))
        grown: list[Branch] = []
        for probe in probes:
            first = nodes.starts[self.rows[probe.branch.source]] + probe.column + probe.unread - 1
            last = first + len(probe.drafted) + 1
            grown += self._follow(probe, columns[first:last], log_probs[first:last], self.tape_row + first)
        self.cache.used += nodes.width
        self.tape_row += len(nodes.ids)
        return grown

    def _lay_out(self, branches: list[Branch]) -> tuple[list[Probe], Ragged, Tensor]:
        prompt, spare = self.decoding.prompt, self.draft_budget // len(branches) - 1
        ids: list[list[int]] = [[] for _ in self.rows]
        positions: list[list[int]] = [[] for _ in self.rows]
        visible: list[list[int]] = [[] for _ in self.rows]
        probes = []
        for branch in branches:
            request, row = self.requests[branch.source], self.rows[branch.source]
            unread, room = branch.tokens[-1:] or prompt, request.limit - len(branch.tokens) - 1
            probe = Probe(
                branch, len(ids[row]), len(unread), draft(self.texts[branch.source], branch.tokens, min(spare, room))
            )
            size, slot = probe.unread + len(probe.drafted), self.cache.used + probe.column
            position = len(prompt) + len(branch.tokens) - probe.unread
            ids[row] += unread + probe.drafted
            positions[row] += range(position, position + size)
            visible[row] += [branch.ancestors | _bits(slot, count + 1) for count in range(size)]
            probes.append(probe)
        nodes = Ragged.of(ids, positions, self.network.device)
        return probes, nodes, visibility(visible, nodes.width, self.cache.size_with(nodes.width), self.network.device)

    def _follow(
        self, probe: Probe, columns: list[list[int]], log_probs: list[list[float]], tape_row: int
    ) -> Iterator[Branch]:
        """Walk along the draft. Draws that choose another token than the drafted one leave as new branches."""
        branch, own, slot = probe.branch, self.own[probe.branch.source], self.cache.used + probe.column
        for depth, drafted in enumerate([*probe.drafted, None]):
            choices = defaultdict(list)
            for draw in branch.draws:
                choices[self.vocabulary.token(columns[depth][draw], own)].append(draw)
            ancestors = probe.branch.ancestors | _bits(slot, probe.unread + depth)
            tape_rows = [*probe.branch.tape_rows, *range(tape_row + 1 - probe.unread, tape_row + 1 + depth)]
            children = {
                token: Branch(
                    branch.source,
                    draws,
                    [*branch.tokens, token],
                    branch.log_prob + log_probs[depth][draws[0]],
                    ancestors,
                    tape_rows,
                )
                for token, draws in choices.items()
            }
            yield from (child for token, child in children.items() if token != drafted)
            if drafted not in children:
                return
            branch = children[drafted]


def _bits(first: int, count: int) -> int:
    return ((1 << count) - 1) << first
