"""Sweeps on Ray Tune: Optuna proposes settings, and successive halving stops the trials that fall behind."""

import logging
import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from unittest.mock import patch

import optuna
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from ray.util.queue import Queue

from actors.learner import Crew, hired, new_mailbox
from actors.resources import STABLE_FOLDER
from actors.worker import Returned
from rlstyle import progress, training
from rlstyle.files import read_text
from rlstyle.logbook import DEV, Logbook
from rlstyle.sweep.folder import Sweep, Trial
from rlstyle.sweep.space import Range, Space

METRIC = "quality"
RANDOM_TRIALS = 5  # Before Optuna's model of the space takes over.
ON_THE_HEAD = {"node:__internal_head__": 0.001}  # A trial only relays, and must not be lost with a spot node.
TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints to standard output at any verbosity.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
}

Report = dict[str, Any]


def run_sweep(sweep: Sweep, working_folder: Path, dashboard: bool) -> None:
    """Run the trials that have not ended. The others repeat their scores, to restore Optuna and the halving."""
    space, config, trials = sweep.space(), sweep.config(), sweep.trials()
    optuna.logging.set_verbosity(logging.ERROR)
    logging.getLogger("ray.tune").setLevel(logging.ERROR)
    planned = space.first_points(config)
    search = OptunaSearch(
        partial(_suggest, space, sweep, trials),
        METRIC,
        "max",
        points_to_evaluate=[trial.point for trial in trials] + planned[len(trials) :],
        sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=(config.seed + len(trials)) % 2**32),
    )
    halving = space.stop_after and ASHAScheduler(max_t=2**20, grace_period=space.stop_after, reduction_factor=2)
    at_once = range(space.concurrent or 1, (space.concurrent or space.size) + 1)
    with (
        hired(config, space.scorers(config), at_once, dashboard) as crew,
        _relayed_progress() as mail,
        TemporaryDirectory() as unused,  # The sweep's own folder holds all that resuming needs, and no pickle.
        patch.dict(os.environ, TUNE_SETTINGS),
    ):
        trainable = tune.with_parameters(TrialActor, sweep=sweep, crew=crew, mail=mail, folder=working_folder)
        tune.Tuner(
            tune.with_resources(trainable, ON_THE_HEAD),
            tune_config=tune.TuneConfig(
                metric=METRIC,
                mode="max",
                search_alg=search,
                scheduler=halving or None,
                num_samples=max(space.size, len(trials)),
                max_concurrent_trials=crew.resources.trials,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=unused,
                callbacks=[Recorder(sweep, trials)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()


def _suggest(space: Space, sweep: Sweep, trials: list[Trial], proposal: Any) -> dict[str, Any]:
    point, config = {}, sweep.config()
    for name, axis in space.search.items():
        if not isinstance(axis, Range):
            point[name] = proposal.suggest_categorical(name, list(axis))
        elif space.is_whole(name, config):
            point[name] = proposal.suggest_int(name, int(axis.low), int(axis.high), log=axis.log)
        else:
            point[name] = float(f"{proposal.suggest_float(name, axis.low, axis.high, log=axis.log):.4g}")
    number = proposal.number
    if number == len(trials) or not trials[number].has_ended:
        trials[number : number + 1] = [Trial(number=number, point=point)]
        sweep.record(trials)
    return {"trial": trials[number].model_dump_json()}


class TrialActor(tune.Trainable):
    """A step is a dev check. As a class, unlike a function, a stopped trial gets the time to release its learners."""

    def setup(self, config: dict[str, Any], sweep: Sweep, crew: Crew, mail: Queue, folder: Path) -> None:
        trial = Trial.model_validate_json(config["trial"])
        progress.redirect(lambda event: mail.put(replace(event, text=f"trial {trial.number}: {event.text}")))
        os.chdir(STABLE_FOLDER)
        self.reports = _repeat(trial) if trial.has_ended else _train(trial, sweep, crew, folder)

    def step(self) -> Report:
        return next(self.reports)

    def cleanup(self) -> None:
        self.reports.close()


def _repeat(trial: Trial) -> Generator[Report]:
    yield from ({METRIC: quality} for quality in trial.checks)
    yield {METRIC: trial.checks[-1], "done": True}


def _train(trial: Trial, sweep: Sweep, crew: Crew, working_folder: Path) -> Generator[Report]:
    started = time.perf_counter()

    def report(done: bool) -> Report:
        trial.seconds = round(time.perf_counter() - started, 1)
        quality = math.nan if trial.error else trial.checks[-1]
        return {METRIC: quality, "done": done, "record": trial.model_dump_json()}

    try:
        work = partial(training.train, sweep.assignment(trial, working_folder))
        with closing(Logbook(sweep.logs(trial))) as logbook, closing(crew.run(work)) as messages:
            for message in messages:
                if isinstance(message, Returned):
                    trial.status, trial.results = "finished", message.value
                    break
                for check in logbook.add(message):
                    scores = {key.removeprefix(DEV): value for key, value in check.items() if key.startswith(DEV)}
                    trial.note_check(check["stage"], scores)
                    yield report(done=False)
    except Exception as error:  # The sweep goes on, and keeps the cause.
        trial.status, trial.error = "failed", str(error)
    yield report(done=True)


class Recorder(tune.Callback):
    """Keeps the sweep's list of trials, as its only writer."""

    def __init__(self, sweep: Sweep, trials: list[Trial]) -> None:
        self.sweep, self.trials = sweep, trials

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Report, **_: Any) -> None:
        if "record" in result:
            record = Trial.model_validate_json(result["record"])
            self.trials[record.number] = record
            self.sweep.record(self.trials)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self._end(trial, {"status": "stopped"})

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        trace = read_text(Path(trial.error_file))  # `get_error` reads a copy, which Tune makes only later.
        self._end(trial, {"status": "failed", "error": trace.strip().splitlines()[-1]})

    def _end(self, trial: Any, unless_ended: dict[str, str]) -> None:
        number = Trial.model_validate_json(trial.config["trial"]).number
        if self.trials[number].status == "running":
            self.trials[number] = self.trials[number].model_copy(update=unless_ended)
            self.sweep.record(self.trials)
        progress.say(self.trials[number].describe())


@contextmanager
def _relayed_progress() -> Iterator[Queue]:
    mail = new_mailbox()

    def relay() -> None:
        for event in iter(mail.get, None):
            progress.emit(event)

    relaying = Thread(target=relay, daemon=True)
    relaying.start()
    try:
        yield mail
    finally:
        mail.put(None)
        relaying.join()
