"""The sweep folder. docs/sweeps.md describes its format."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from rlstyle.config import Config, Filter
from rlstyle.corpus import Corpus
from rlstyle.errors import UserError
from rlstyle.logbook import Log
from rlstyle.run import BEST, Folder, Run, differences, write_config
from rlstyle.storage import Place
from rlstyle.sweep.space import Point, Space
from rlstyle.training import Assignment, check_inputs


class Trial(BaseModel):
    number: int
    point: Point
    status: Literal["running", "finished", "stopped", "failed"] = "running"
    checks: list[float] = []  # After each dev check, the quality of the model that the trial would keep.
    stage: str | None = None  # That model's stage,
    scores: dict[str, float] = {}  # and its dev scores.
    seconds: float = 0
    error: str | None = None
    results: dict[str, Any] = {}  # As in a finished run's run.json.

    @property
    def has_ended(self) -> bool:
        """A failed trial is tried again when the sweep resumes, since its cause may have been mended."""
        return self.status in ("finished", "stopped")

    def note_check(self, stage: str, scores: dict[str, float]) -> None:
        if not self.scores or scores["score"] > self.scores["score"]:
            self.stage, self.scores = stage, scores
        self.checks.append(self.scores["quality"])

    def describe(self) -> str:
        outcome = self.error or f"quality {self.scores['quality']:.1f} after {len(self.checks)} checks"
        return f"trial {self.number} {self.status}: {outcome}"


class Sweep(Folder):
    KIND = "sweep"

    def space(self) -> Space:
        return Space.model_validate(self.manifest()["space"])

    def trials(self) -> list[Trial]:
        return [Trial.model_validate(each) for each in self.manifest()["trials"]]

    def logs(self, trial: Trial) -> Place:
        return self.place / "trials" / str(trial.number)

    def prepare(self, space: Space, config: Config, corpus: Corpus, inputs: dict[str, str]) -> bool:
        """Record what is to be searched. Returns False if every trial has ended already."""
        trials = self.trials() if self.exists() else []
        if any(trial.has_ended for trial in trials):
            old, new = (each.model_dump(include={"search", "grid"}) for each in (self.space(), space))
            if changes := differences(old, new) + self._changes(config, inputs):
                raise UserError(
                    f"{self.place} holds a sweep, and this command changes {', '.join(changes)}; choose another --out"
                )
        else:
            trials = []
        self._begin(config, corpus, inputs, space=space.model_dump(), trials=[each.model_dump() for each in trials])
        return sum(trial.has_ended for trial in trials) < max(space.size, len(trials))

    def record(self, trials: list[Trial]) -> None:
        self._write_manifest(self.manifest() | {"trials": [trial.model_dump() for trial in trials]})

    def assignment(self, trial: Trial, working_folder: Path) -> Assignment:
        base, corpus = self.config(), self.corpus()
        config = self.space().config_at(trial.point, base)
        judging = base.model_copy(update={"rewards": base.rewards.by_default(), "filter": Filter()})
        judges = Assignment(judging, self.manifest()["inputs"], self, working_folder)
        return Assignment(config, check_inputs(config, corpus, working_folder), self, working_folder, judges)

    def best(self) -> Trial | None:
        finished = [trial for trial in self.trials() if trial.status == "finished"]
        return max(finished, key=lambda trial: trial.scores["quality"], default=None)

    def finish(self, working_folder: Path) -> None:
        """Write the best trial's settings, and its model as a run of its own."""
        if not (best := self.best()):
            raise UserError(f"no trial finished; {self.trials()[0].describe()}")
        assignment, run = self.assignment(best, working_folder), Run(self.place / BEST)
        write_config(self.place / "best.yaml", assignment.config)
        if run.prepare(assignment.config, self.corpus(), assignment.inputs, overwrite=True):
            Log.read(self.logs(best)).write(run.place)
            run.finish(self.stages, best.results)
