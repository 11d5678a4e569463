"""Work in a Ray Train worker, with its progress shown by the driver."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, TypeVar

import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from actors.cluster import connected
from actors.resources import TOKEN_CPU, Resources, plan_resources
from actors.rewards import ActorPanel
from rlstyle import progress
from rlstyle.errors import UserError
from rlstyle.process import tune_process
from rlstyle.rewards.panel import Panel

T = TypeVar("T")

SECONDS_BETWEEN_POLLS = 1


@dataclass(frozen=True)
class Returned:
    value: Any


def run_on_learner(work: Callable[[Panel], T], shared_folder: Path) -> T:
    """Call `work` in a learner, with a panel of reward actors. Every node must see `shared_folder`."""
    with TemporaryDirectory(dir=shared_folder, prefix=".ray-") as storage, connected():
        events, resources = Queue(actor_options={"num_cpus": 0}), plan_resources()
        learn = partial(_learn, work, resources, events, Path.cwd())
        # Not TorchTrainer: one learner needs no process group, whose store would listen on every interface.
        trainer = DataParallelTrainer(
            lambda: learn(),
            scaling_config=ray.train.ScalingConfig(use_gpu=resources.gpu, resources_per_worker={"CPU": TOKEN_CPU}),
            run_config=ray.train.RunConfig(name=Path(storage).name, storage_path=storage),
        )
        # Off the main thread, Ray Train leaves Ctrl-C to us.
        fitted: Future[Any] = Future()
        Thread(target=_fit, args=(trainer, fitted), daemon=True).start()
        while True:
            try:
                event = events.get(timeout=SECONDS_BETWEEN_POLLS)
            except Empty:
                if fitted.done():
                    fitted.result()
                continue
            if isinstance(event, progress.Event):
                progress.emit(event)
                continue
            fitted.result()
            if isinstance(event, UserError):
                raise event
            return event.value


def _fit(trainer: DataParallelTrainer, fitted: Future[Any]) -> None:
    try:
        fitted.set_result(trainer.fit())
    except Exception as error:
        fitted.set_exception(error)


def _learn(work: Callable[[Panel], Any], resources: Resources, events: Queue, working_folder: Path) -> None:
    import torch

    tune_process()
    torch.set_num_threads(resources.threads)
    progress.redirect(events.put)
    with suppress(FileNotFoundError):  # Another node need not have the driver's folder.
        os.chdir(working_folder)
    try:
        events.put(Returned(work(ActorPanel(resources))))
    except (UserError, OSError) as error:
        events.put(UserError(str(error)))
