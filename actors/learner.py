"""Training in a Ray Train worker, with its progress shown by the driver."""

import os
from concurrent.futures import Future
from contextlib import suppress
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from uuid import uuid4

import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from actors.cluster import connected
from actors.resources import TOKEN_CPU, Resources, plan_resources
from actors.rewards import ActorPanel
from rlstyle import progress, training
from rlstyle.errors import UserError
from rlstyle.training import Plan

SECONDS_BETWEEN_POLLS = 1


def train_on_ray(plan: Plan) -> None:
    with connected(), TemporaryDirectory(dir=plan.run.folder, prefix=".ray-") as storage:
        events, resources = Queue(actor_options={"num_cpus": 0}), plan_resources()
        # Not TorchTrainer: one learner needs no process group, whose store would listen on every interface.
        trainer = DataParallelTrainer(
            lambda: _learn(plan, resources, events),
            scaling_config=ray.train.ScalingConfig(use_gpu=resources.gpu, resources_per_worker={"CPU": TOKEN_CPU}),
            run_config=ray.train.RunConfig(name=uuid4().hex, storage_path=storage),
        )
        # Off the main thread, Ray Train leaves Ctrl-C to us.
        outcome: Future[Any] = Future()
        Thread(target=_fit, args=(trainer, outcome), daemon=True).start()
        while not outcome.done() or not events.empty():
            with suppress(Empty):
                event = events.get(timeout=SECONDS_BETWEEN_POLLS)
                if isinstance(event, Exception):
                    raise event
                if event is None:
                    break
                progress.emit(event)
        outcome.result()


def _fit(trainer: DataParallelTrainer, outcome: Future[Any]) -> None:
    try:
        outcome.set_result(trainer.fit())
    except Exception as error:
        outcome.set_exception(error)


def _learn(plan: Plan, resources: Resources, events: Queue) -> None:
    import torch

    torch.set_num_threads(resources.learner_threads)
    progress.redirect(events.put)
    with suppress(FileNotFoundError):  # Another node need not have the driver's folder.
        os.chdir(plan.working_folder)
    try:
        training.train(plan, ActorPanel(resources))
    except (UserError, OSError) as error:
        events.put(UserError(str(error)))
    else:
        events.put(None)
