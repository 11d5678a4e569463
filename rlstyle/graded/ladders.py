"""The same sentences at every strength."""

from rlstyle.progress import track
from rlstyle.rewriter import Rewriter

STRENGTHS = (0, 0.25, 0.5, 0.75, 1)


def ladders(rewriter: Rewriter, texts: list[str], to: str) -> list[list[str]]:
    """A list of rewrites for each strength."""
    return [rewriter.rewrite(texts, to, strength=strength) for strength in track(STRENGTHS, "ladders")]
