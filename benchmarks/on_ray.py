"""The update of `rlstyle train`, in a Ray Train worker: with reward actors, and with its rewards in the process."""

import random
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from actors.learner import run_on_learner
from benchmarks.stock import LEARNING_RATE
from rlstyle.mrrl.job import Job
from rlstyle.mrrl.scorers import prepare_scorers
from rlstyle.mrrl.update import Updater
from rlstyle.policy.learner import Learner
from rlstyle.policy.policy import Policy
from rlstyle.progress import track
from rlstyle.rewards.panel import Panel
from rlstyle.run import Run, policy_file

UNMEASURED = 2


def overhead(run: Run, rounds: int) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        for stage in run.stages.resolve().iterdir():  # Links, so that nothing is ever written into the run.
            Path(scratch, stage.name).symlink_to(stage)
        seconds = run_on_learner(partial(_time, Run(run.folder.resolve()), Path(scratch), rounds), Path(scratch))
    actors, local = median(seconds["actors"]), median(seconds["local"])
    ratio = median(a / b for a, b in zip(seconds["actors"], seconds["local"], strict=True))
    return {"work": "one direction, with rewards", "actors s": actors, "one process s": local, "time ratio": ratio}


def _time(run: Run, stages: Path, rounds: int, actors: Panel) -> dict[str, list[float]]:
    updaters = {}
    for name, panel in (("actors", actors), ("local", Panel())):
        job = Job.of(run, stages, Path.cwd(), panel)
        prepare_scorers(job)
        warmup = stages / run.manifest()["stages"]["warmup"]["folder"]
        policies = [Policy.load(job.backbone, policy_file(warmup, target)) for target in (0, 1)]
        learners, references = [Learner(p, LEARNING_RATE) for p in policies], [p.snapshot() for p in policies]
        updaters[name] = Updater(learners, references, panel, job.config.rewards, job.config.rl)

    seconds: dict[str, list[float]] = {name: [] for name in updaters}
    for step in track(range(UNMEASURED + rounds), "on Ray"):
        texts = [random.Random(step).choices(lines, k=job.config.rl.sources) for lines in job.corpus.train[::-1]]
        # Whichever goes second finds its kernels compiled, so they swap places.
        for name in sorted(updaters, reverse=bool(step % 2)):
            began = time.perf_counter()
            updaters[name].update(texts, (step,))
            seconds[name] += [(time.perf_counter() - began) / 2] * (step >= UNMEASURED)
    return seconds
