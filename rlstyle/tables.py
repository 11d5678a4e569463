"""Results as tables, for standard output and the report."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rlstyle.evaluation.report import Report
from rlstyle.logbook import Log, Record
from rlstyle.run import BEST, Run
from rlstyle.sweep.folder import Sweep

DEV_COLUMNS = {"accuracy": ".1f", "bleu": ".1f", "content": ".2f", "naturalness": ".2f"}
REWRITES_SHOWN = 5


Rows = list[list[str]]  # The first is the header.


def show_run(run: Run) -> None:
    manifest, samples = run.manifest(), best_samples(run)
    shown = [row for style in manifest["styles"] for row in [s for s in samples if s["to"] == style][:REWRITES_SHOWN]]
    show([["to", "dev sentence", "rewrite"], *([s["to"], s["source"], s["rewrite"]] for s in shown)])
    show(stage_rows(run))
    print(f"Dev scores, by the run's own scorers. Rewards: {', '.join(manifest['rewards']) or 'none'}.")
    print(f"* is the model in {run.place}")


def show_sweep(sweep: Sweep) -> None:
    show(trial_rows(sweep))
    print(f"Dev scores, by the base settings' scorers. * is the model in {sweep.place / BEST}, trained by best.yaml.")


def best_samples(run: Run) -> list[Record]:
    manifest = run.manifest()
    best = manifest["best"], manifest["stages"][manifest["best"]].get("step")
    return [sample for sample in Log.read(run.place).samples if (sample["stage"], sample.get("step")) == best]


def stage_rows(run: Run) -> Rows:
    manifest = run.manifest()
    return [["stage", "seconds", "score", *DEV_COLUMNS]] + [
        [name + " *" * (name == manifest["best"]), f"{stage['seconds']:.0f}", *_scores(stage, "score")]
        for name, stage in manifest["stages"].items()
    ]


def trial_rows(sweep: Sweep) -> Rows:
    """The best first."""
    best, axes = sweep.best(), list(sweep.space().search)
    ranked = sorted(sweep.trials(), key=lambda trial: (trial != best, -trial.scores.get("quality", -1)))
    names = [axis.removeprefix("rewards.") for axis in axes]
    return [["trial", *names, "status", "seconds", "stage", "quality", *DEV_COLUMNS]] + [
        [
            f"{trial.number}{' *' * (trial == best)}",
            *(str(trial.point[axis]) for axis in axes),
            trial.status,
            f"{trial.seconds:.0f}",
            trial.stage or "",
            *_scores(trial.scores, "quality"),
        ]
        for trial in ranked
    ]


def _scores(scores: dict[str, Any], first: str) -> list[str]:
    return [
        format(scores[key], style) if first in scores else "" for key, style in ({first: ".1f"} | DEV_COLUMNS).items()
    ]


def show_report(report: Report) -> None:
    columns = list(next(iter(report.systems.values())))
    rows = [[name, *(f"{scores[key]:.1f}" for key in columns)] for name, scores in report.systems.items()]
    show([[f"{report.sentences} {report.split} sentences", *columns], *rows])
    for name, judge in report.judges.items():
        print(f"{name}: {judge}")
    if report.documents:
        columns = list(dict.fromkeys(key for row in report.documents.values() for key in row))
        rows = [[n, *(f"{row[k]:.1f}" if k in row else "" for k in columns)] for n, row in report.documents.items()]
        show([["documents", *columns], *rows])
    for title, values in {"the dial": report.dial, "latent vectors": report.latent}.items():
        if values:
            show([[title, ""], *([name, f"{value:.3g}"] for name, value in values.items())])


def show(rows: Rows) -> None:
    table = Table(*(Column(Text(name)) for name in rows[0]), box=box.SIMPLE_HEAD)
    for row in rows[1:]:
        # As Text, so that brackets in a sentence are not read as markup, and without escape characters.
        table.add_row(*(Text("".join(filter(str.isprintable, cell)), overflow="fold") for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
