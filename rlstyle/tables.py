"""Results as tables on standard output."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlstyle.evaluation.report import Report
from rlstyle.files import read_records
from rlstyle.run import Run

DEV_COLUMNS = {"score": ".1f", "accuracy": ".1f", "bleu": ".1f", "content": ".2f", "naturalness": ".2f"}
REWRITES_SHOWN = 5


def show_run(run: Run) -> None:
    manifest = run.manifest()
    best, stages = manifest["best"], manifest["stages"]
    samples = [
        sample
        for sample in read_records(run.folder / "samples.jsonl")
        if sample["stage"] == best and sample.get("step") == stages[best].get("step")
    ]
    shown = [row for style in manifest["styles"] for row in [s for s in samples if s["to"] == style][:REWRITES_SHOWN]]
    _show(["to", "dev sentence", "rewrite"], [(s["to"], s["source"], s["rewrite"]) for s in shown])

    def row(name: str, stage: dict[str, Any]) -> list[str]:
        scores = [format(stage[key], style) if "score" in stage else "" for key, style in DEV_COLUMNS.items()]
        return [name + " *" * (name == best), f"{stage['seconds']:.0f}", *scores]

    _show(["stage", "seconds", *DEV_COLUMNS], [row(name, stage) for name, stage in stages.items()])
    print(f"Dev scores, by the run's own scorers. Rewards: {', '.join(manifest['rewards'])}.")
    print(f"* is the model in {run.folder}")


def show_report(report: Report) -> None:
    columns = list(next(iter(report.systems.values())))
    rows = [[name, *(f"{scores[key]:.1f}" for key in columns)] for name, scores in report.systems.items()]
    _show([f"{report.sentences} {report.split} sentences", *columns], rows)
    for name, judge in report.judges.items():
        print(f"{name}: {judge}")


def _show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        # As Text, so that brackets in a sentence are not read as markup, and without escape characters.
        table.add_row(*(Text("".join(filter(str.isprintable, cell)), overflow="fold") for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=160)).print(table)
