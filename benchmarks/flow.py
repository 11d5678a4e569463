"""A flow run's batched search, against the paper's 1,000 steps for one sentence at a time."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.race import race, started
from rlstyle.config import Edit
from rlstyle.flow.editor import Editor
from rlstyle.rewriter import Rewriter
from rlstyle.run import Run

SENTENCES = {"ours": 300, "the paper's loop": 10}  # Of each style. The loop's time does not depend on their number.

Piles = list[list[str]]


def ours(folder: Path) -> Callable[[Piles], object]:
    rewriter = Rewriter.load(folder)
    return lambda piles: [rewriter.rewrite(pile, to) for pile, to in zip(piles, rewriter.styles[::-1], strict=True)]


def paper(folder: Path) -> Callable[[Piles], object]:
    editor, count = (
        replace(Editor.load(Run.finished(folder).model), settings=Edit(alpha=0.01, steps=1000)),
        min(SENTENCES.values()),
    )
    return lambda piles: [editor.rewrites([text], 1 - style) for style in (0, 1) for text in piles[style][:count]]


def measure(arguments: Namespace) -> dict[str, Any]:
    piles = [split.lines[: SENTENCES["ours"]] for split in Run.finished(arguments.run).corpus().dev]
    with started({"ours": partial(ours, arguments.run), "the paper's loop": partial(paper, arguments.run)}) as pools:
        results = race(pools, [piles] * (1 + (arguments.rounds or 3)), 1, "rewriting")
    each = {
        name: 1000 * result.median / sum(len(p[: SENTENCES[name]]) for p in piles) for name, result in results.items()
    }
    rows = [{"contender": name, "ms a sentence": each[name], "peak MB": results[name].peak_mb} for name in results]
    return {"rows": rows, "speedup": each["the paper's loop"] / each["ours"]}
