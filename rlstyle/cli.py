"""The command line. It imports nothing heavy until the arguments have been read."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rlstyle.errors import UserError
from rlstyle.process import tune_process

INTERRUPTED = 130


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="rlstyle", description="Train and use a model that rewrites one style as another."
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train a rewriter; with no recipe and no data, the demo")
    train.add_argument("words", nargs="*", metavar="[RECIPE] KEY=VALUE", help="a shipped name or YAML file; settings")
    train.add_argument("--overwrite", action="store_true", help="replace a finished model, reusing unchanged stages")

    sweep = commands.add_parser("sweep", help="search settings with Ray Tune, and keep the best model")
    sweep.add_argument("words", nargs="*", metavar="SPACE KEY=VALUE", help="a shipped name or YAML file; settings")
    sweep.add_argument("--recipe", metavar="RECIPE", help="the settings to start from")

    for each in (train, sweep):
        each.add_argument(
            "--data",
            action="append",
            default=[],
            metavar="PATH",
            help="a folder, a table, hf://DATASET, or each style's text in turn",
        )
        each.add_argument("--out", metavar="DIR", help="a folder or an S3 URI (default: runs/<name>)")
        each.add_argument("--dashboard", action="store_true", help="serve the Ray dashboard, on this machine only")

    report = commands.add_parser("report", help="write one HTML page about a run or a sweep")
    report.add_argument("words", nargs="*", metavar="RUN", help="a run or sweep folder")
    report.add_argument("--out", metavar="FILE", help="the page (default: report.html in that folder)")

    rewrite = commands.add_parser("rewrite", help="rewrite text, a line for each line")
    rewrite.add_argument("words", nargs="*", metavar="RUN [FILE]", help="a finished run; a file, or standard input")
    rewrite.add_argument("--to", metavar="STYLE", help="the style to write")
    rewrite.add_argument("--like", type=Path, metavar="FILE", help="instead, a few sentences in the style to write")
    rewrite.add_argument("--strength", type=float, default=1, metavar="S", help="from 0, unchanged, to 1 (the default)")
    rewrite.add_argument("--level", type=float, help="a point on the scale of a run that had scores")
    rewrite.add_argument("--precision", choices=["int8", "bf16", "fp32"], help="default: this machine's fastest")
    rewrite.add_argument("--json", action="store_true", help="print source, rewrite, status and scores as JSON lines")
    rewrite.add_argument("--best-of", type=int, default=1, metavar="N", help="the most rewarded of N candidates")
    rewrite.add_argument("--protect", action="append", default=[], metavar="TERM", help="keep it as it is; repeatable")
    rewrite.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8, as the output is)")

    score = commands.add_parser("score", help="grade the style of text, a number for each line")
    score.add_argument("words", nargs="*", metavar="RUN [FILE]", help="a finished run; a file, or standard input")
    score.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")

    unify = commands.add_parser("unify", help="mend the sentences that depart from a document's own style")
    unify.add_argument("words", nargs="*", metavar="RUN FILE", help="a finished run; text or Markdown files")
    action = unify.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="rewrite nothing, and exit with 1 if anything is flagged")
    action.add_argument("--diff", action="store_true", help="print the changes, not the whole result")
    action.add_argument("--in-place", action="store_true", help="write the result back to each file")
    unify.add_argument("--json", action="store_true", help="print a JSON line for each finding instead")
    unify.add_argument("--protect", action="append", default=[], metavar="TERM", help="keep it as it is; repeatable")
    unify.add_argument("--encoding", default="utf-8", help="of the files (default: utf-8)")

    export = commands.add_parser("export", help="write each direction as a plain transformers model")
    export.add_argument("words", nargs="*", metavar="RUN DIR", help="a finished run; where to write")

    evaluate = commands.add_parser("evaluate", help="score a run, or anyone's outputs, on held-out text")
    evaluate.add_argument("words", nargs="*", metavar="[RUN] KEY=VALUE", help="a finished run; evaluation.* settings")
    evaluate.add_argument(
        "--outputs", type=Path, action="append", default=[], metavar="DIR", help="a folder of test.<source style>.txt"
    )
    evaluate.add_argument("--data", type=Path, metavar="DIR", help="the corpus (default: the run's own)")
    evaluate.add_argument("--json", action="store_true", help="print the scores as JSON")

    ratings = commands.add_parser("ratings", help="turn crowd ratings into scores, and measure their agreement")
    ratings.add_argument("words", nargs="*", metavar="FILE", help="a table of item, worker, score and optional group")
    ratings.add_argument("--drop", type=float, default=0.3, metavar="SHARE", help="of the workers (default: 0.3)")
    ratings.add_argument("--standardise", action="store_true", help="even out strict and lenient workers")
    ratings.add_argument("--sheets", type=Path, metavar="DIR", help="instead, write task sheets for a FILE of pairs")
    ratings.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")
    ratings.add_argument("--json", action="store_true", help="print workers, items and agreement as JSON")
    return root


def main(argv: Sequence[str] | None = None) -> None:
    root = parser()
    # argparse leaves over the positional words that follow an option.
    arguments, rest = root.parse_known_args(argv)
    if options := [word for word in rest if word.startswith("-") and word != "-"]:
        root.error(f"unrecognized arguments: {' '.join(options)}")
    arguments.words += rest

    from rlstyle import commands

    tune_process()

    try:
        getattr(commands, arguments.command)(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python fails again flushing at exit.
    except (UserError, OSError) as error:
        sys.exit(f"rlstyle: {error}")
    except KeyboardInterrupt:
        print("rlstyle: interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
