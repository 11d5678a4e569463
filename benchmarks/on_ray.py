"""The update of `rlstyle train`, in a Ray Train worker: with reward actors, and with its rewards in the process."""

import random
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from actors.learner import run_on_learners
from benchmarks.stock import LEARNING_RATE
from rlstyle.job import Job
from rlstyle.logbook import Logger
from rlstyle.mrrl.prompts import draw_prompts
from rlstyle.mrrl.update import Updater
from rlstyle.policy.learner import Learner
from rlstyle.policy.policy import Policy
from rlstyle.progress import track
from rlstyle.rewards.panel import Panel
from rlstyle.run import Run, policy_file
from rlstyle.scorers import prepare_scorers
from rlstyle.storage import place_at
from rlstyle.training import Assignment

UNMEASURED = 2


def overhead(run: Run, rounds: int) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        copy = Run(
            place_at(shutil.copytree(run.place.pull(), Path(scratch, "run")))
        )  # Nothing is written into the run.
        seconds = run_on_learners(partial(_time, copy, rounds), run.config(), lambda _: None)
    actors, local = median(seconds["actors"]), median(seconds["local"])
    ratio = median(a / b for a, b in zip(seconds["actors"], seconds["local"], strict=True))
    return {"work": "one direction, with rewards", "actors s": actors, "one process s": local, "time ratio": ratio}


def _time(run: Run, rounds: int, new_panel: Callable[[], Panel], log: Logger) -> dict[str, list[float]]:
    updaters = {}
    for name, panel in (("actors", new_panel()), ("local", Panel())):
        job = Job.of(Assignment(run.config(), run.manifest()["inputs"], run, Path.cwd()), panel, log)
        prepare_scorers(job)
        policies = [Policy.load(job.backbone, policy_file(run.stage("warmup"), target)) for target in (0, 1)]
        learners, references = [Learner(p, LEARNING_RATE) for p in policies], [p.snapshot() for p in policies]
        updaters[name] = Updater(learners, references, panel, job.config.rewards, job.config.rl)

    seconds: dict[str, list[float]] = {name: [] for name in updaters}
    for step in track(range(UNMEASURED + rounds), "on Ray"):
        prompts = [draw_prompts(job.config, job.corpus, target, random.Random(step)) for target in (0, 1)]
        # Whichever goes second finds its kernels compiled, so they swap places.
        for name in sorted(updaters, reverse=bool(step % 2)):
            began = time.perf_counter()
            updaters[name].update(prompts, (step,))
            seconds[name] += [(time.perf_counter() - began) / 2] * (step >= UNMEASURED)
    return seconds
