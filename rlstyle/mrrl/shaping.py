"""What a batch can tell about a reward that one rewrite cannot. Every list has a row for each distinct sample."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from rlstyle import team
from rlstyle.rewards.panel import Rollouts
from rlstyle.watch import ends
from rlstyle.words import words

STEEPNESS = 4  # A stock phrase can raise a product tenfold, so a price in proportion would be paid gladly.
POOLED = 0.25  # The batch's say in a source's scale. Without it, noise among hopeless samples would count in full.


def priced(totals: Sequence[float], rollouts: Rollouts, counts: Sequence[int], fair_share: float) -> list[float]:
    """Less for a new first word, or an added last one, that more than `fair_share` of the draws have.

    No reward of a single rewrite can tell a fitting "Thanks." from one that is put in front of everything.
    """
    taken = list(map(_new_ends, rollouts.sources, rollouts.outputs, strict=True))
    draws = team.gather([added for added, count in zip(taken, counts, strict=True) for _ in range(count)])
    uses = Counter(end for added in draws for end in added)
    prices = [math.prod(min(1, fair_share * len(draws) / uses[end]) for end in added) for added in taken]
    return [total * price**STEEPNESS for total, price in zip(totals, prices, strict=True)]


def _new_ends(source: str, output: str) -> list[tuple[int, str]]:
    """A last word that is only replaced is free: that is where short sentences have their style."""
    (old_first, old_last), (first, last) = ends(source), ends(output)
    return [(0, first)] * (first != old_first) + [(1, last)] * (last != old_last and old_last in words(output))


def relative(totals: Sequence[float], counts: Sequence[int], owners: Sequence[int]) -> list[float]:
    """As multiples of what their source usually earns.

    A hard sentence's products are tiny, so an easy one's, or the KL term, would drown their differences.
    """
    draws: dict[int, list[float]] = {}
    for total, count, owner in zip(totals, counts, owners, strict=True):
        draws.setdefault(owner, []).extend([total] * count)
    overall = fmean(team.gather([total for each in draws.values() for total in each]))
    scales = {n: POOLED * overall + (1 - POOLED) * fmean(each) if each[1:] else overall for n, each in draws.items()}
    return [total and total / scales[owner] for total, owner in zip(totals, owners, strict=True)]
