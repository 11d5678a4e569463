"""Log-probabilities of given sequences. A source's sequences form a tree, so shared prefixes are computed once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlstyle.policy.head import Vocabulary
from rlstyle.policy.network import Network, Sources
from rlstyle.policy.ragged import Ragged, visibility


@dataclass(frozen=True)
class Group:
    source: list[int]
    targets: list[list[int]]


class PrefixTree:
    def __init__(self, group: Group, prompt: list[int], vocabulary: Vocabulary) -> None:
        self.source = group.source
        self.own = vocabulary.missing(group.source, group.targets)
        self.columns = [[vocabulary.column(token, self.own) for token in target] for target in group.targets]
        self.ids: list[int] = []
        self.positions: list[int] = []
        self.ancestors: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        # For each target, the node that predicts each of its tokens.
        self.paths = [self._insert(prompt + target[:-1])[len(prompt) - 1 :] for target in group.targets]

    def __len__(self) -> int:
        return len(self.ids)

    def _insert(self, tokens: list[int]) -> list[int]:
        path, parent = [], -1
        for position, token in enumerate(tokens):
            node = self._children.setdefault((parent, token), len(self.ids))
            if node == len(self.ids):
                self.ids.append(token)
                self.positions.append(position)
                self.ancestors.append((self.ancestors[parent] if position else 0) | 1 << node)
            path.append(parent := node)
        return path


@dataclass(frozen=True)
class Forest:
    """A batch of prefix trees as tensors."""

    sources: Sources
    nodes: Ragged
    mask: Tensor  # [B, 1, W, W]
    own: Tensor  # [B, most own tokens]

    @staticmethod
    def of(trees: Sequence[PrefixTree], vocabulary: Vocabulary) -> "Forest":
        device = vocabulary.ids.device
        nodes = Ragged.of([tree.ids for tree in trees], [tree.positions for tree in trees], device)
        mask = visibility([tree.ancestors for tree in trees], nodes.width, nodes.width, device)
        own = vocabulary.table([tree.own for tree in trees])
        return Forest(Sources.of([tree.source for tree in trees], device), nodes, mask, own)

    def states(self, network: Network) -> Tensor:
        return network.decode(self.nodes, self.mask, network.remember(self.sources))

    def pick(self, log_probs: Tensor, trees: Sequence[PrefixTree], steps: int) -> Tensor:
        """From every node's distribution [N, V], each target's tokens: [R, T], zero past its end."""
        places = np.full((sum(len(tree.paths) for tree in trees), steps), -1)
        rows = iter(places)
        for start, tree in zip(self.nodes.starts, trees, strict=True):
            for path, columns in zip(tree.paths, tree.columns, strict=True):
                next(rows)[: len(path)] = (start + np.array(path)) * log_probs.shape[1] + columns
        index = torch.from_numpy(places).to(log_probs.device)
        return log_probs.flatten().gather(0, index.flatten().clamp(min=0)).view_as(index).masked_fill(index < 0, 0)
