"""Sequences as one tree of tokens, in which a shared prefix stands once."""


class Trie:
    def __init__(self) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []
        self.ancestors: list[int] = []  # For each node, a bit for itself and for each node above it.
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def insert(self, tokens: list[int]) -> list[int]:
        """Add a sequence, and return the node of each of its tokens."""
        path, parent = [], -1
        for position, token in enumerate(tokens):
            node = self._children.setdefault((parent, token), len(self.ids))
            if node == len(self.ids):
                self.ids.append(token)
                self.positions.append(position)
                self.ancestors.append((self.ancestors[parent] if position else 0) | 1 << node)
            path.append(parent := node)
        return path
