"""What the report says, section by section."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files

import pandas as pd
from jinja2 import Template

from rlstyle import tables
from rlstyle.errors import UserError
from rlstyle.logbook import DEV, Log, Record, is_check
from rlstyle.report import charts
from rlstyle.report.diff import Piece, word_diff
from rlstyle.run import BEST, Run
from rlstyle.sweep.folder import Sweep
from rlstyle.sweep.space import Range

MEASURES = ["accuracy", "bleu", "content", "naturalness"]
TRADE_OFF = {"content": "content kept", "accuracy": "style accuracy, %"}
FEWEST_TO_CORRELATE = 3
LADDERS = 3  # For each style.


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    chart: str = ""
    rows: tables.Rows = field(default_factory=list)
    diffs: list[tuple[str, list[Piece]]] = field(default_factory=list)
    is_narrow: bool = False


def render(folder: Run | Sweep) -> str:
    sections = list(_sweep(folder) if isinstance(folder, Sweep) else _run(folder))
    if not sections:
        raise UserError(f"{folder.place} has no results yet")
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"), autoescape=True)
    name, styles = folder.place.local.name, folder.manifest()["styles"]
    return template.render(name=name, kind=folder.KIND, styles=styles, sections=sections)


def _run(run: Run) -> Iterator[Section]:
    log, manifest, chosen = Log.read(run.place), run.manifest(), None
    if run.is_finished():
        chosen = _label({"stage": manifest["best"], **manifest["stages"][manifest["best"]]})
        yield _stages(run, "Stages")
    checks = pd.DataFrame.from_dict({_label(each): each for each in log.metrics if is_check(each)}, orient="index")
    checks = checks.rename(columns=lambda name: name.removeprefix(DEV))
    updates = pd.DataFrame([record for record in log.metrics if "reward" in record])
    if len(checks):
        panels = {name: {"": checks[name].set_axis(range(1, len(checks) + 1))} for name in ["score", *MEASURES]}
        yield Section("Dev checks", ", ".join(checks.index), charts.curves(panels, "check"))
        yield _pareto(checks, chosen)
    yield from _correlations(updates.drop(columns=["step", "seconds", "throughput"], errors="ignore"), "updates")
    yield from _learning(updates, "Reinforcement learning")
    losses = pd.DataFrame([record for record in log.metrics if "loss" in record and "reward" not in record])
    if len(losses):
        panels = {name: _by_style(stage, "step", "loss") for name, stage in losses.groupby("stage", sort=False)}
        yield Section("Supervised loss", chart=charts.curves(panels, "step"))
    if log.samples:
        label = chosen or _label(log.samples[-1])
        yield _rewrites([sample for sample in log.samples if _label(sample) == label], f"Dev sentences, at {label}.")
    yield from _ladders(run)


def _sweep(sweep: Sweep) -> Iterator[Section]:
    trials = {f"trial {trial.number}": trial for trial in sweep.trials() if trial.checks}
    if sweep.trials():
        failures = " ".join(trial.describe() + "." for trial in sweep.trials() if trial.error)
        note = f"Quality is accuracy × √(BLEU / 100 × naturalness × meaning) on dev data. * is the best. {failures}"
        yield Section("Trials", note, rows=tables.trial_rows(sweep))
    if not trials:
        return
    scores = pd.DataFrame([trial.scores for trial in trials.values()], list(trials))
    logs = {name: Log.read(sweep.logs(trial)) for name, trial in trials.items()}
    checks = {
        name: pd.DataFrame(filter(is_check, log.metrics)).rename(lambda row: row + 1) for name, log in logs.items()
    }
    panels = {
        key: {name: each[DEV + key] for name, each in checks.items() if len(each)} for key in ["quality", *MEASURES]
    }
    yield Section("Dev checks", "A trial that falls behind is stopped.", charts.curves(panels, "check"))

    best, search = sweep.best(), sweep.space().search
    yield _pareto(scores, f"trial {best.number}" if best else None)
    yield from _correlations(scores[["quality", *MEASURES]], "trials")
    ranges = {name: axis for name, axis in search.items() if isinstance(axis, Range)}
    points = [{k: v if k in ranges else str(v) for k, v in trial.point.items()} for trial in trials.values()]
    finished = pd.Series([trial.status == "finished" for trial in trials.values()])
    logarithmic = {name for name, axis in ranges.items() if axis.log}
    chart = charts.settings_against(scores["quality"], pd.DataFrame(points), logarithmic, finished)
    yield Section("Settings against quality", "Grey trials did not finish.", chart)

    if (run := Run(sweep.place / BEST)).exists() and run.is_finished():
        yield _rewrites(tables.best_samples(run), "Dev sentences, by the best trial.")
        yield from _ladders(run)
        updates = pd.DataFrame([record for record in Log.read(run.place).metrics if "reward" in record])
        yield from _learning(updates, "The best trial's reinforcement learning")
        yield _stages(run, "The best trial's stages")


def _stages(run: Run, title: str) -> Section:
    note = f"Dev scores; * is the model kept. Rewards: {', '.join(run.manifest()['rewards']) or 'none'}."
    return Section(title, note, rows=tables.stage_rows(run))


def _learning(updates: pd.DataFrame, title: str) -> Iterator[Section]:
    if len(updates):
        updates = updates.assign(update=updates.groupby("to").cumcount() + 1)
        names = [name for name in updates if name.startswith("reward")] + ["kl", "entropy", "length", "throughput"]
        panels = {name: _by_style(updates, "update", name) for name in names if name in updates}
        starts = updates.groupby("stage", sort=False)["update"].min()
        note = f"Means over the samples, in {' and then '.join(starts.index)}."
        yield Section(title, note, charts.curves(panels, "update", list(starts[1:] - 0.5)))


def _by_style(records: pd.DataFrame, along: str, name: str) -> dict[str, pd.Series]:
    if "to" not in records or records["to"].isna().all():  # One model for both styles.
        return {"": records.set_index(along)[name]}
    return {f"to {style}": each.set_index(along)[name] for style, each in records.groupby("to", sort=False)}


def _pareto(scores: pd.DataFrame, chosen: str | None) -> Section:
    chart = charts.pareto(scores[list(TRADE_OFF)].rename(columns=TRADE_OFF), chosen)
    return Section("Style against content", "On dev data. Up and to the right is better.", chart, is_narrow=True)


def _correlations(records: pd.DataFrame, over: str) -> Iterator[Section]:
    varied = records.select_dtypes("number").loc[:, lambda table: table.nunique() > 1]
    if len(varied) >= FEWEST_TO_CORRELATE and len(varied.columns) > 1:
        note = f"Spearman's, over {len(varied)} {over}."
        yield Section("Correlations", note, charts.correlations(varied), is_narrow=True)


def _rewrites(samples: list[Record], note: str) -> Section:
    return Section("Rewrites", note, diffs=[(s["to"], word_diff(s["source"], s["rewrite"])) for s in samples])


def _ladders(run: Run) -> Iterator[Section]:
    if "grader" not in run.manifest().get("stages", {}):
        return
    from rlstyle.graded.ladders import STRENGTHS, ladders  # Only this section needs a model.
    from rlstyle.rewriter import Rewriter

    rewriter, samples, diffs = Rewriter(run), tables.best_samples(run) or Log.read(run.place).samples, []
    for style in rewriter.styles:
        sources = [sample["source"] for sample in samples if sample["to"] == style][:LADDERS]
        for ladder in zip(*ladders(rewriter, sources, style), strict=True):
            rungs = zip(STRENGTHS, ladder, rewriter.score(ladder), strict=True)
            diffs += [(f"{style}, {at:g}: {grade:.1f}", word_diff(ladder[0], text)) for at, text, grade in rungs]
    yield Section("Ladders", "Dev sentences at each strength, with their grades.", diffs=diffs)


def _label(record: Record) -> str:
    return f"{record['stage']} {record.get('step', '')}".strip()
