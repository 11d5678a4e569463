"""What each command does. Every one checks its input before it imports or loads a model."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from itertools import batched
from pathlib import Path

from rlstyle import tables, training
from rlstyle.config import Config
from rlstyle.corpus import Corpus, load_corpus
from rlstyle.errors import UserError
from rlstyle.evaluation import report as evaluation
from rlstyle.files import decoded_lines, open_text, read_text, write_text
from rlstyle.logbook import Logbook
from rlstyle.progress import say
from rlstyle.recipes import configured, load_config, parse_overrides, shipped
from rlstyle.request import MAX_CHARACTERS, PASSAGES_AT_ONCE, Request
from rlstyle.run import Run
from rlstyle.storage import Place, place_at
from rlstyle.sweep.folder import Sweep
from rlstyle.sweep.space import SHIPPED as SPACES
from rlstyle.sweep.space import load_space
from rlstyle.unify.command import unify_files


def train(arguments: Namespace) -> None:
    recipe, words = _name_and_overrides(arguments.words)
    config = load_config(recipe, parse_overrides(words), arguments.data)
    config, corpus = _with_text(config)
    inputs, run = training.check_inputs(config, corpus, Path.cwd()), Run(_out(arguments, _title(recipe, config)))
    with run.claimed():
        if run.prepare(config, corpus, inputs, arguments.overwrite):
            _survey(corpus)
            from actors.learner import run_on_learners

            work = partial(training.train, training.Assignment(config, inputs, run, Path.cwd()))
            with closing(Logbook(run.place)) as logbook:
                results = run_on_learners(work, config, logbook.add, arguments.dashboard)
            run.finish(run.stages, results)
        else:
            say(f"{run.place} has already finished with these settings")
    tables.show_run(run)


def sweep(arguments: Namespace) -> None:
    name, words = _name_and_overrides(arguments.words)
    if name is None:
        raise UserError(f"give a SPACE: a YAML file, or one of {', '.join(shipped(SPACES))}")
    space, config = load_space(name, arguments.recipe, words, arguments.data)
    config, corpus = _with_text(config)
    inputs = training.check_inputs(config, corpus, Path.cwd())
    folder = Sweep(_out(arguments, f"{_title(arguments.recipe or space.recipe, config)}-{Path(name).stem}"))
    with folder.claimed():
        if folder.prepare(space, config, corpus, inputs):
            _survey(corpus)
            from actors.sweep import run_sweep

            run_sweep(folder, Path.cwd(), arguments.dashboard)
        folder.finish(Path.cwd())
    tables.show_sweep(folder)


def report(arguments: Namespace) -> None:
    if len(arguments.words) != 1:
        raise UserError("expected one RUN or sweep folder")
    place = place_at(arguments.words[0])
    folder = Sweep(place) if Sweep(place).exists() else Run(place)
    if not folder.exists():
        raise UserError(f"{place} is neither a run nor a sweep folder")
    from rlstyle.report.page import render

    page = place_at(arguments.out) if arguments.out else place / "report.html"
    with page.writing() as path:
        write_text(path, render(folder))
    print(page)


def rewrite(arguments: Namespace) -> None:
    asked = {name: getattr(arguments, name) for name in ("to", "strength", "level", "best_of")}
    asked["like"] = arguments.like and [read_text(arguments.like, arguments.encoding).removeprefix("\ufeff")]
    with _run_and_lines(arguments) as (run, lines, at_once):
        Request.of(run.manifest()["styles"], **asked)
        from rlstyle.rewriter import Rewriter

        rewriter = Rewriter(run, arguments.precision)
        for result in rewriter.stream(lines, **asked, protect=arguments.protect, at_once=at_once):
            line = json.dumps(asdict(result), ensure_ascii=False) if arguments.json else result.rewrite
            sys.stdout.buffer.write(f"{line}\n".encode())
            sys.stdout.flush()


def score(arguments: Namespace) -> None:
    with _run_and_lines(arguments) as (run, lines, at_once):
        from rlstyle.rewriter import Rewriter

        rewriter = Rewriter(run)
        if "grader" not in run.manifest()["stages"]:
            say(f"the probability of {rewriter.styles[1]}, as against {rewriter.styles[0]}")
        for batch in batched(lines, at_once, strict=False):
            print(*("" if each is None else f"{each:.3f}" for each in rewriter.score(batch)), sep="\n", flush=True)


def unify(arguments: Namespace) -> None:
    if len(arguments.words) < 2:
        raise UserError("expected RUN and at least one FILE")
    folder, *files = arguments.words
    if unify_files(Run.finished(folder), list(map(Path, files)), arguments) and arguments.check:
        sys.exit(1)


def export(arguments: Namespace) -> None:
    if len(arguments.words) != 2:
        raise UserError("expected RUN and DIR")
    run = Run.finished(arguments.words[0])
    if run.method != "mrrl":
        raise UserError(f"transformers cannot run a {run.method} model; ship run.json and model/, and use Rewriter")
    from rlstyle.export import export

    print(*export(run, Path(arguments.words[1])), sep="\n")


def evaluate(arguments: Namespace) -> None:
    folder, overrides = _name_and_overrides(arguments.words)
    if folder is None and not (arguments.outputs and arguments.data):
        raise UserError("give a RUN, or both --outputs and --data")
    run = Run.finished(folder) if folder else None
    config = configured((run.config() if run else Config()).model_dump(), parse_overrides(overrides))
    corpus = run.corpus() if run and not arguments.data else _other_corpus(config, arguments.data)
    systems = {str(path): evaluation.read_outputs(path, corpus) for path in arguments.outputs}
    if run:
        styles = run.manifest()["styles"]
        if corpus.styles not in (styles[at : at + 2] for at in range(0, len(styles), 2)):
            raise UserError(f"the data has the styles {', '.join(corpus.styles)}, and the run {', '.join(styles)}")
        from rlstyle.rewriter import Rewriter

        rewriter = Rewriter(run)
        systems = {str(folder): evaluation.rewrite_held_out(corpus, rewriter.rewrite, run.written)} | systems
    result = evaluation.evaluate(corpus, systems, config.evaluation)
    if run:
        from rlstyle.evaluation.documents import evaluate_documents

        result.documents.update(evaluate_documents(corpus, rewriter, config.lof))
    if run and corpus.scores:
        from rlstyle.evaluation.dial import evaluate_dial

        result.dial.update(evaluate_dial(corpus, rewriter, config.evaluation))
    if run and run.method == "flow":
        from rlstyle.evaluation.latent import evaluate_latent
        from rlstyle.flow.editor import Editor

        result.latent.update(evaluate_latent(corpus, Editor.load(run.model), next(iter(systems.values()))))
    if arguments.json:
        print(json.dumps(asdict(result)))
    else:
        tables.show_report(result)


def ratings(arguments: Namespace) -> None:
    if len(arguments.words) != 1:
        raise UserError("expected one FILE")
    from rlstyle.graded.ratings import aggregate, read_ratings
    from rlstyle.graded.sheets import write_sheets
    from rlstyle.graded.summary import show_summary

    file = Path(arguments.words[0])
    if arguments.sheets:
        print(*write_sheets(file, arguments.sheets, arguments.encoding), sep="\n")
        return
    result = aggregate(read_ratings(file, arguments.encoding), arguments.drop, arguments.standardise)
    if arguments.json:
        print(json.dumps(result))
    else:
        show_summary(result)


@contextmanager
def _run_and_lines(arguments: Namespace) -> Iterator[tuple[Run, Iterator[str], int]]:
    """And how many lines may be read ahead."""
    if len(arguments.words) not in (1, 2):
        raise UserError("expected RUN and at most one FILE")
    folder, file = (*arguments.words, "-")[:2]
    run = Run.finished(folder)
    with open_text(sys.stdin.fileno() if file == "-" else Path(file), arguments.encoding, "\n") as stream:
        lines = decoded_lines(stream, "standard input" if file == "-" else file, MAX_CHARACTERS)
        yield run, lines, 1 if stream.isatty() else PASSAGES_AT_ONCE


def _with_text(config: Config) -> tuple[Config, Corpus]:
    corpus = load_corpus(config.data)
    from rlstyle.data.tailor import tailored

    config, changes = tailored(config, corpus)
    if changes:
        say("settings for this text: " + " ".join(f"{key}={json.dumps(value)}" for key, value in changes.items()))
    return config, corpus


def _survey(corpus: Corpus) -> None:
    from rlstyle.data.survey import survey

    for note in survey(corpus):
        say(note)


def _title(recipe: str | None, config: Config) -> str:
    name = recipe or config.data.folder or config.data.hub
    return "-".join(Path(each).stem for each in ([name] if name else config.data.files)) or "run"


def _out(arguments: Namespace, title: str) -> Place:
    place = place_at(arguments.out or Path("runs", title))
    if "/runtime_resources/working_dir_files/" in str(place):
        raise UserError("Ray deletes a job's working folder when it ends; give --out a shared folder or an S3 URI")
    return place


def _other_corpus(config: Config, folder: Path) -> Corpus:
    alone: dict[str, object] = {"scores": None, "unlabelled": None, "corpora": [], "unseen": []}
    return load_corpus(config.data.model_copy(update={"folder": str(folder), **alone}))


def _name_and_overrides(words: list[str]) -> tuple[str | None, list[str]]:
    if words and ("=" not in words[0] or Path(words[0]).exists()):
        return words[0], words[1:]
    return None, words
