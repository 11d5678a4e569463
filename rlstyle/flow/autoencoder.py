"""The trained autoencoder, from text to vectors and back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from rlstyle.flow.bag import Bag
from rlstyle.flow.network import Network
from rlstyle.flow.pieces import BLANK, Pieces
from rlstyle.policy.hardware import Precision, default_device, training_precision

BATCH_TOKENS = 1024
RIVALS = 3  # Of the token that stands in a place.

Slot = tuple[int, int]  # A place's token, and a comma after it. Either may be blank.


class Change(NamedTuple):
    place: int
    slot: Slot
    chance: float


class Autoencoder:
    def __init__(self, folder: Path, precision: Precision | None = None) -> None:
        self.pieces, self.bag, self.device = Pieces(folder), Bag(folder), default_device()
        self.network = Network.load(folder).to(self.device)
        is_halved = (precision or training_precision(self.device)) == "bf16"
        self.network.to(torch.bfloat16 if is_halved else torch.float32)
        self._output = self.network.output()

    def bags(self, texts: Sequence[str]) -> Tensor:
        """The first part of each text's vector, which holds its style."""
        return self.bag(texts).to(self.device)

    def orders(self, rows: Sequence[list[int]]) -> Tensor:
        """The second part, which holds its wording."""
        orders = self.network.keys.new_empty(len(rows), self.network.keys.shape[1])
        for _, indices in by_length(map(len, rows), lambda length: BATCH_TOKENS // length):
            orders[indices] = self.network(torch.tensor([rows[index] for index in indices], device=self.device))
        return orders

    def reconstruct(self, texts: Sequence[str]) -> list[str]:
        return self.decode(self.bags(texts), self.orders(self.pieces.encode(texts)))

    def decode(self, bags: Tensor, orders: Tensor) -> list[str]:
        found: dict[int, str] = {}
        for indices, own, following in self._logits(bags, orders):
            slots = torch.stack([own.max(2).indices, self.network.pauses[following.argmax(2)]], 2)
            found.update(zip(indices, map(self.pieces.decode, slots.flatten(1).tolist()), strict=True))
        return [found[index] for index in range(len(bags))]

    def changes(self, bags: Tensor, orders: Tensor, rows: Sequence[list[int]], least: float) -> list[list[Change]]:
        """Where the decoder would depart from each row, with at least this chance."""
        found: list[list[Change]] = [[] for _ in rows]
        for indices, own, following in self._logits(bags, orders, list(map(len, rows))):
            chances, tokens = own.softmax(2).topk(1 + RIVALS)
            pause_chances, pauses = following.softmax(2)[..., 1:].topk(min(1, following.shape[2] - 1))
            given = torch.tensor([rows[index] for index in indices], device=self.device)[..., None]
            chances = torch.cat([chances * (tokens != given), pause_chances], 2)
            slots = [tokens, given.expand_as(pauses)], [torch.full_like(tokens, BLANK), self.network.pauses[1 + pauses]]
            chances[:, 0] = 0  # The start mark.
            where = (chances >= least).nonzero(as_tuple=True)
            columns = (*where[:2], *(torch.cat(half, 2)[where] for half in slots), chances[where])
            for row, place, token, pause, chance in zip(*(column.tolist() for column in columns), strict=True):
                found[indices[row]].append(Change(place, (token, pause), chance))
        return found

    def _logits(
        self, bags: Tensor, orders: Tensor, lengths: Sequence[int] = ()
    ) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """For batches of one length: their indices, and the logits of each place's token and comma."""
        for length, indices in by_length(lengths or self.network.lengths(orders), lambda size: BATCH_TOKENS // size):
            states = self.network.states(bags[indices].to(orders.dtype), orders[indices], length)
            yield indices, F.linear(states, *self._output), self.network.following(states)


def by_length(lengths: Iterable[int], size: Callable[[int], int]) -> Iterator[tuple[int, list[int]]]:
    """Batches of indices whose lengths are equal, each with that length."""
    groups = defaultdict(list)
    for index, length in enumerate(lengths):
        groups[length].append(index)
    for length, indices in groups.items():
        yield from ((length, indices[at : at + size(length)]) for at in range(0, len(indices), size(length)))
