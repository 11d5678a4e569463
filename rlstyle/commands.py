"""What each command does. Every one checks its input before it imports or loads a model."""

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path

from rlstyle import tables, training
from rlstyle.config import Config
from rlstyle.corpus import Corpus, load_corpus
from rlstyle.errors import UserError
from rlstyle.evaluation import report
from rlstyle.progress import say
from rlstyle.recipes import load_config, override
from rlstyle.run import Run

LINES_AT_ONCE = 2048


def train(arguments: Namespace) -> None:
    recipe, overrides = _name_and_overrides(arguments.words)
    if recipe is None and arguments.data is None and not any(each.startswith("data.") for each in overrides):
        recipe = "demo"
    config = load_config(recipe, overrides, arguments.data)
    corpus, outside = load_corpus(config.data), training.outside_inputs(config)
    if config.pairs.given == "replace" and not corpus.pairs:
        raise UserError("pairs.given=replace needs parallel text: pairs.<style>.txt files, or data.aligned=true")
    run = Run((arguments.out or Path("runs", Path(recipe or config.data.folder or "run").stem)).resolve())
    with run.claimed():
        if run.prepare(config, corpus, outside, arguments.overwrite):
            from actors.learner import run_on_learner

            run_on_learner(partial(training.train, run, Path.cwd()), run.folder)
        else:
            say(f"{run.folder} has already finished with these settings")
    tables.show_run(run)


def rewrite(arguments: Namespace) -> None:
    if len(arguments.words) not in (1, 2):
        raise UserError("expected RUN and at most one FILE")
    folder, file = (*arguments.words, "-")[:2]
    run = Run.finished(folder)
    run.style_index(arguments.to)
    with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
        from rlstyle.rewriter import Rewriter

        rewriter, done = Rewriter(run, arguments.precision), 0
        lines = (_decode(line, number) for number, line in enumerate(stream, 1))
        while sources := list(islice(lines, 1 if stream.isatty() else LINES_AT_ONCE)):
            results = rewriter.rewrite(sources, arguments.to, first_line=done + 1)
            if arguments.json:
                rows = zip(sources, results, strict=True)
                results = [json.dumps({"source": x, "rewrite": y}, ensure_ascii=False) for x, y in rows]
            sys.stdout.buffer.write("".join(line + "\n" for line in results).encode())
            sys.stdout.flush()
            done += len(sources)


def evaluate(arguments: Namespace) -> None:
    folder, overrides = _name_and_overrides(arguments.words)
    if folder is None and not (arguments.outputs and arguments.data):
        raise UserError("give a RUN, or both --outputs and --data")
    run = Run.finished(folder) if folder else None
    config = override((run.config() if run else Config()).model_dump(), overrides)
    corpus = run.corpus() if run and not arguments.data else _other_corpus(config, arguments.data)
    systems = {str(path): report.read_outputs(path, corpus) for path in arguments.outputs}
    if run:
        for style in corpus.styles:
            run.style_index(style)
        from rlstyle.rewriter import Rewriter

        systems = {str(folder): report.rewrite_held_out(corpus, Rewriter(run).rewrite)} | systems
    result = report.evaluate(corpus, systems, config.evaluation)
    if arguments.json:
        print(json.dumps(asdict(result)))
    else:
        tables.show_report(result)


def _other_corpus(config: Config, folder: Path) -> Corpus:
    return load_corpus(config.data.model_copy(update={"folder": str(folder)}))


def _name_and_overrides(words: list[str]) -> tuple[str | None, list[str]]:
    if words and ("=" not in words[0] or Path(words[0]).exists()):
        return words[0], words[1:]
    return None, words


def _decode(line: bytes, number: int) -> str:
    try:
        return line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UserError(f"line {number} is not UTF-8 text") from None
