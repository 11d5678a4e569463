"""Signs that a policy has found a way to cheat, or has collapsed."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from rlstyle.logbook import DEV, Record, is_check
from rlstyle.words import words

MAX_OPENING, MIN_DIVERSITY = 0.3, 0.8
FALL = 0.85  # Of the best quality so far. Honest training swings by a few percent.


def variety(sources: Sequence[str], rewrites: Sequence[str], real: Sequence[str]) -> dict[str, float]:
    """How much commoner one first or last word is than in the sources and `real` text, and the distinct share."""
    new, *usual = (_shares_of_ends(texts) for texts in (rewrites, sources, real))
    excess = max(share - max(each.get(end, 0) for each in usual) for end, share in new.items())
    return {"opening": max(0.0, excess), "diversity": len(set(rewrites)) / len(set(sources))}


def symptoms(scores: dict[str, float], history: Sequence[Record] = (), first_quality: float = 0) -> list[str]:
    """What is wrong at a dev check, given the stage's earlier records and the quality that it began with."""
    rewards = [record["reward"] for record in history if "reward" in record]
    third = max(1, len(rewards) // 3)
    best = max([first_quality, *(record.get(f"{DEV}quality", 0) for record in history if is_check(record))])
    signs = {
        f"the reward is up, but dev quality is down from {best:.1f} to {scores['quality']:.1f}": (
            scores["quality"] < FALL * best and fmean(rewards[-third:]) > fmean(rewards[:third])
        ),
        f"{scores['opening']:.0%} more rewrites than usual open or close with one word": scores["opening"]
        > MAX_OPENING,
        f"only {scores['diversity']:.0%} of the rewrites are distinct": scores["diversity"] < MIN_DIVERSITY,
    }
    return [sign for sign, is_there in signs.items() if is_there]


def _shares_of_ends(texts: Sequence[str]) -> dict[tuple[int, str], float]:
    counts = Counter(end for text in texts for end in enumerate(ends(text)))
    return {end: count / len(texts) for end, count in counts.items()}


def ends(text: str) -> tuple[str, str]:
    """The first word and the last."""
    found = [word for word in words(text) if word.isalnum()] or [""]
    return found[0], found[-1]
