"""Log-probabilities of given sequences. A source's sequences form a tree, so shared prefixes are computed once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlstyle.policy.head import Vocabulary
from rlstyle.policy.network import Network, Sources
from rlstyle.policy.ragged import Ragged, padded_size, visibility
from rlstyle.policy.tape import Side, Tape, laid_out
from rlstyle.policy.trie import Trie


@dataclass(frozen=True)
class Group:
    source: list[int]
    targets: list[list[int]]
    tape_rows: Sequence[list[int]] = ()  # Each target's, if it was sampled onto a tape.


class PrefixTree(Trie):
    def __init__(self, group: Group, prompt: list[int], vocabulary: Vocabulary) -> None:
        super().__init__()
        self.source = group.source
        self.own = vocabulary.missing(group.source, group.targets)
        self.columns = [[vocabulary.column(token, self.own) for token in target] for target in group.targets]
        # For each target, the node that predicts each of its tokens.
        paths = [self.insert(prompt + target[:-1]) for target in group.targets]
        self.paths = [path[len(prompt) - 1 :] for path in paths]
        self.tape_rows = {
            node: row
            for path, rows in zip(paths, group.tape_rows, strict=False)
            for node, row in zip(path, rows, strict=True)
        }


@dataclass(frozen=True)
class Forest:
    """A batch of prefix trees as tensors."""

    sources: Sources
    nodes: Ragged
    mask: Tensor  # [B, 1, W, W]
    own: Tensor  # [B, most own tokens]
    places: Tensor  # [R, T]: where each target token lies among the nodes' flattened distributions, or -1.

    @staticmethod
    def of(trees: Sequence[PrefixTree], vocabulary: Vocabulary, steps: int) -> Forest:
        device, targets = vocabulary.ids.device, sum(len(tree.paths) for tree in trees)
        # A GPU records a graph for each shape, so every size is rounded up there.
        spare = [trees[-1]] * (padded_size(len(trees), device, 8) - len(trees))
        rows = [*trees, *spare]
        nodes = Ragged.of([tree.ids for tree in rows], [tree.positions for tree in rows], device)
        mask = visibility([tree.ancestors for tree in rows], nodes.width, nodes.width, device)
        own = vocabulary.table([tree.own for tree in rows])

        places = np.full((padded_size(targets, device, 128), padded_size(steps, device, 128)), -1)
        free, stride = iter(places), len(vocabulary) + own.shape[1]
        for start, tree in zip(nodes.starts, trees, strict=False):
            for path, columns in zip(tree.paths, tree.columns, strict=True):
                next(free)[: len(path)] = [(start + node) * stride + c for node, c in zip(path, columns, strict=True)]
        sources = Sources.of([tree.source for tree in rows], device)
        return Forest(sources, nodes, mask, own, torch.from_numpy(places).to(device))

    def tape_rows(self, trees: Sequence[PrefixTree], tape: Tape) -> dict[Side, Tensor]:
        return {
            "source": laid_out([tape.source_rows(tree.source) for tree in trees], self.sources.tokens),
            "prefix": laid_out([[tree.tape_rows[node] for node in range(len(tree))] for tree in trees], self.nodes),
        }

    def tensors(self) -> list[Tensor]:
        """All that tells two forests of one shape apart on a GPU."""
        rows = [self.sources.tokens, self.nodes]
        return [
            *(r.ids for r in rows),
            *(r.positions for r in rows),
            self.sources.mask,
            self.mask,
            self.own,
            self.places,
        ]

    def log_probs(self, network: Network) -> Tensor:
        """[R, T], zero past a target's end."""
        states = network.decode(self.nodes, self.mask, network.remember(self.sources))
        every = network.head.logits(states, self.nodes, self.own).log_softmax(-1).flatten()
        chosen = every.gather(0, self.places.flatten().clamp(min=0)).view_as(self.places)
        return chosen.masked_fill(self.places < 0, 0)
