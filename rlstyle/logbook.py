"""Metrics and sample rewrites, on their way from the learner to the run folder and TensorBoard."""

from collections.abc import Callable
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from rlstyle.files import read_records, write_records
from rlstyle.storage import Place

METRICS, SAMPLES, BOARD = "metrics.jsonl", "samples.jsonl", "tensorboard"
DEV = "dev/"

Record = dict[str, Any]


@dataclass(frozen=True)
class Log:
    stage: str  # Empty for a whole run's log, whose records name their own.
    metrics: list[Record] = field(default_factory=list)
    samples: list[Record] = field(default_factory=list)

    @staticmethod
    def read(place: Place, stage: str = "") -> Log:
        files = [place / METRICS, place / SAMPLES]
        return Log(stage, *(read_records(file.pull()) if file.is_file() else [] for file in files))

    def write(self, place: Place) -> None:
        for name, records in ((METRICS, self.metrics), (SAMPLES, self.samples)):
            with (place / name).writing() as path:
                write_records(path, records)


Logger = Callable[[Log], object]


def dev_record(scores: dict[str, float]) -> Record:
    return {DEV + name: value for name, value in scores.items()}


def is_check(record: Record) -> bool:
    return f"{DEV}score" in record


class Logbook:
    """Learners repeat what they know whenever they resume, so it begins empty and takes each record once."""

    def __init__(self, place: Place) -> None:
        from tensorboardX import SummaryWriter

        self.place = place
        self.metrics: dict[tuple[Any, ...], Record] = {}
        self.samples: dict[tuple[Any, ...], list[Record]] = {}
        (place / BOARD).remove()
        self.board = SummaryWriter(str((place / BOARD).local), flush_secs=5)

    def add(self, log: Log) -> list[Record]:
        """Returns the dev checks that are new."""
        checks = []
        for record in log.metrics:
            key, record = (log.stage, record.get("step"), record.get("to")), {"stage": log.stage, **record}
            if key not in self.metrics:
                self._plot(record)
                checks += [record] * is_check(record)
            self.metrics[key] = record
        for step in dict.fromkeys(sample.get("step") for sample in log.samples):
            samples = [{"stage": log.stage, **sample} for sample in log.samples if sample.get("step") == step]
            # Indented, TensorBoard shows text as it is, not as Markdown.
            text = indent("\n\n".join(f"{sample['source']}\n{sample['rewrite']}" for sample in samples), "    ")
            if (log.stage, step) not in self.samples:
                self.board.add_text(f"{log.stage}/rewrites", text, step or 0)
            self.samples[log.stage, step] = samples
        if checks:
            self._store()
        return checks

    def close(self) -> None:
        self.board.close()
        if self.metrics:
            self._store()

    def _plot(self, record: Record) -> None:
        for name, value in record.items():
            if name not in ("stage", "step", "to"):
                tag = "/".join(filter(None, (record["stage"], name, record.get("to"))))
                self.board.add_scalar(tag, value, record.get("step", 0))

    def _store(self) -> None:
        samples = [each for group in self.samples.values() for each in group]
        Log("", list(self.metrics.values()), samples).write(self.place)
        (self.place / BOARD).push()
