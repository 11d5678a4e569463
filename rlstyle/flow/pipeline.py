"""The flow method once its autoencoder is trained: the flow, and a check of the transfer on dev text."""

from functools import partial
from pathlib import Path

from rlstyle.dev import measure, rated
from rlstyle.files import write_json
from rlstyle.flow.editor import SETTINGS, Editor
from rlstyle.flow.stages import make_flow
from rlstyle.job import Job, Scorers
from rlstyle.logbook import Log, dev_record
from rlstyle.stages import Stage, Summary
from rlstyle.storage import place_at

PARTS = ("autoencoder", "flow", "guide", "trigrams")


def train(job: Job, scorers: Scorers, judges: Scorers) -> Stage:
    make_flow(job)
    inputs = [[job.stages.done[name] for name in PARTS], job.config.edit, judges.inputs, job.config.dev]
    stage = job.train("transfer", inputs, partial(_check, job=job, judges=judges))
    stage.summary.update(rated(stage.summary, job.config.rewards))
    job.log(Log(stage.name, [dev_record(stage.summary)]))
    return stage


def _check(folder: Path, job: Job, judges: Scorers) -> Summary:
    write_json(folder / SETTINGS, job.config.edit.model_dump())
    editor = Editor.load(*(job.stages.done[name].folder for name in PARTS), folder)

    def write(texts: list[str], target: int) -> tuple[list[str], None]:
        return [(found or [text])[0] for text, found in zip(texts, editor.rewrites(texts, target), strict=True)], None

    measures, samples = measure(job, judges, write)
    Log("transfer", samples=samples).write(place_at(folder))
    return measures
