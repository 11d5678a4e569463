"""Taking the decoder's changes one at a time, the most telling first, as long as the text reads well."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rlstyle.flow.autoencoder import Change, Slot
from rlstyle.flow.pieces import BLANK, Pieces
from rlstyle.rewards.trigrams import Trigrams

LEAST_GAIN = 0.2  # In log-odds. Less is not worth a change.
CAUTION = 0.5  # The log-odds that a change must gain, beyond another, for each nat by which it is less likely.


@dataclass(eq=False)
class Climb:
    row: list[int]
    odds: float  # Of the target style, so far.
    unseen: int  # Trigrams, so far.
    changes: list[Change]  # Those still in question.
    taken: dict[int, Slot] = field(default_factory=dict)
    rungs: list[str] = field(default_factory=list)

    def tokens(self, change: Change) -> list[int]:
        slots = self.taken | {change.place: change.slot}
        return [token for place, own in enumerate(self.row) for token in slots.get(place, (own, BLANK))]


def ascend(
    climbs: Sequence[Climb], pieces: Pieces, trigrams: Trigrams, judge: Callable[[list[str]], list[float]], goal: float
) -> None:
    """Until `judge` gives the log-odds `goal`, or no change helps without adding an unseen trigram."""
    while tries := [(climb, change) for climb in climbs if climb.odds < goal for change in climb.changes]:
        texts = [pieces.decode(climb.tokens(change)) for climb, change in tries]
        unseen = trigrams.unseen(texts)
        sound = [n for n, (climb, _) in enumerate(tries) if unseen[n] <= climb.unseen]
        odds = dict(zip(sound, judge([texts[n] for n in sound]), strict=True))
        useful = [n for n in sound if odds[n] > tries[n][0].odds + LEAST_GAIN]
        merits = {n: min(odds[n], goal) + CAUTION * math.log(tries[n][1].chance) for n in useful}
        for climb, _ in tries:
            climb.changes = []
        for climb, group in groupby(useful, lambda n: tries[n][0]):
            best, *others = sorted(group, key=merits.__getitem__, reverse=True)
            place, slot, _ = tries[best][1]
            climb.taken[place], climb.odds, climb.unseen = slot, odds[best], unseen[best]
            climb.rungs.append(texts[best])
            climb.changes = [tries[n][1] for n in others if tries[n][1].place != place]
