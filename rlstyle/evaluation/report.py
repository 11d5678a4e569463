"""Rewrites of a corpus's test set, scored beside a copy of the input."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rlstyle.config import Evaluation
from rlstyle.corpus import Corpus, Split
from rlstyle.errors import UserError
from rlstyle.files import read_lines
from rlstyle.progress import track

Outputs = dict[int, list[str]]  # By source style, line for line with its held-out file.

COPY = "copy the input"


@dataclass(frozen=True)
class Report:
    split: str
    sentences: int
    judges: dict[str, str]
    systems: dict[str, dict[str, float]]
    documents: dict[str, dict[str, float]] = field(default_factory=dict)  # For any run, by corpus.
    dial: dict[str, float] = field(default_factory=dict)  # For a run with scores.
    latent: dict[str, float] = field(default_factory=dict)  # For a flow run.


def held_out(corpus: Corpus) -> tuple[str, list[Split]]:
    return ("test", corpus.test) if any(split.lines for split in corpus.test) else ("dev", corpus.dev)


def rewrite_held_out(corpus: Corpus, rewrite: Callable[[list[str], str], list[str]], written: list[str]) -> Outputs:
    directions = enumerate(zip(held_out(corpus)[1], corpus.styles[::-1], strict=True))
    return {style: rewrite(split.lines, to) for style, (split, to) in directions if split.lines and to in written}


def read_outputs(folder: Path, corpus: Corpus) -> Outputs:
    part, splits = held_out(corpus)
    paths = [folder / f"{part}.{style}.txt" for style in corpus.styles]
    outputs = {}
    for style, (path, split) in enumerate(zip(paths, splits, strict=True)):
        if path.exists() and split.lines:
            lines = [line.strip() for line in read_lines(path)]
            if len(lines) < len(split.lines) or any(lines[len(split.lines) :]):
                raise UserError(f"{path} has {len(lines)} lines for {len(split.lines)} sources")
            outputs[style] = lines
    if not outputs:
        raise UserError(f"{folder} holds neither {paths[0].name} nor {paths[1].name}")
    return outputs


def evaluate(corpus: Corpus, systems: dict[str, Outputs], settings: Evaluation) -> Report:
    """Score the directions that all `systems` have."""
    from rlstyle.evaluation.jury import Jury  # Slow to import, and a faulty file should be refused at once.

    part, splits = held_out(corpus)
    styles = [style for style in (0, 1) if all(style in outputs for outputs in systems.values())]
    rows = [(style, line) for style in styles for line in splits[style].filled()]
    if not rows:
        raise UserError("the outputs have no direction in common")
    sources = [splits[style].lines[line] for style, line in rows]
    references = [splits[style].references[line] for style, line in rows]
    jury = Jury(corpus.train, settings, sources, references, [1 - style for style, _ in rows])
    texts = {COPY: sources} | {name: [each[style][line] for style, line in rows] for name, each in systems.items()}
    table = {name: jury.score(outputs) for name, outputs in track(texts.items(), "scoring")}
    return Report(part, len(rows), jury.describe(), table)
