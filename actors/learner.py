"""Running work on the learners, and again from its last checkpoint whenever one of them is lost."""

import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from actors.cluster import connected
from actors.nodes import possible_nodes
from actors.resources import STABLE_FOLDER, Resources, plan_resources
from actors.rewards import Replicas, start_rewards
from actors.worker import Returned, Work, work_as_learner
from rlstyle import progress
from rlstyle.config import Config
from rlstyle.errors import UserError
from rlstyle.logbook import Log, Logger

FRUITLESS_TRIES = 3
SECONDS_BETWEEN_POLLS = 0.5
SECONDS_BEFORE_NOTICE = 30
SECONDS_TO_STOP = 30
SECONDS_TO_RECOVER = 10  # Ray takes a while to learn that a node is gone.


@dataclass(frozen=True)
class Crew:
    """The reward actors, and the plan by which each run starts its learners."""

    resources: Resources
    rewards: Replicas

    def run(self, work: Work) -> Generator[Log | Returned]:
        """The work's logs and then its result. Closing the generator stops the learners."""
        reached: set[tuple[str, int | None]] = set()
        tries = 0
        while True:
            known = len(reached)
            try:
                with closing(self._try(work)) as messages:
                    for message in messages:
                        if isinstance(message, Log):
                            reached |= {(message.stage, record.get("step")) for record in message.metrics}
                        yield message
                return
            except ray.train.TrainingFailedError as error:
                tries = 0 if len(reached) > known else tries + 1
                cause = str(error).strip().splitlines()[-1]
                if tries == FRUITLESS_TRIES:
                    progress.say(str(error))
                    raise UserError(f"the learners failed {tries} times without progress: {cause}") from error
                progress.say(f"a learner failed, and training resumes: {cause}")
                time.sleep(SECONDS_TO_RECOVER * tries)

    def _try(self, work: Work) -> Generator[Log | Returned]:
        mail = new_mailbox()
        fitted = self._start(partial(work_as_learner, work, self.resources, self.rewards, mail))
        last_event = None
        try:
            for message in _read(mail, fitted):
                if isinstance(message, UserError):
                    raise message
                if isinstance(message, progress.Event):
                    progress.emit(last_event := message)
                    continue
                if isinstance(message, Returned):
                    wait([fitted], SECONDS_TO_STOP)
                    yield message
                    return
                yield message
        finally:
            if last_event and last_event.total and last_event.done < last_event.total:
                progress.emit(replace(last_event, total=last_event.done))  # Ends its bar.
            mail.shutdown(force=True)
            wait([fitted], SECONDS_TO_STOP)  # Ray ends the process if it shuts down under a thread that waits on it.

    def _start(self, learn: partial[None]) -> Future[None]:
        fitted: Future[None] = Future()
        scaling = ray.train.ScalingConfig(
            num_workers=self.resources.learners,
            use_gpu=bool(self.resources.gpus),
            resources_per_worker=self.resources.for_learner,
        )

        def fit() -> None:
            try:
                with TemporaryDirectory() as unused:  # Stages keep their own checkpoints.
                    run = ray.train.RunConfig(name=Path(unused).name, storage_path=unused)
                    DataParallelTrainer(lambda: learn(), scaling_config=scaling, run_config=run).fit()
                fitted.set_result(None)
            except Exception as error:
                fitted.set_exception(error)

        Thread(target=fit, daemon=True).start()  # Off the main thread, Ray Train leaves Ctrl-C to us.
        return fitted


def new_mailbox() -> Queue:
    """On this node, so that it is not lost with a worker."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return Queue(actor_options={"num_cpus": 0, "label_selector": here})


def _read(mail: Queue, fitted: Future[None]) -> Iterator[Any]:
    notice_at: float | None = time.monotonic() + SECONDS_BEFORE_NOTICE
    while True:
        has_ended = fitted.done()
        try:
            yield mail.get(timeout=SECONDS_BETWEEN_POLLS)
            notice_at = None
        except Empty:
            if has_ended:
                fitted.result()
            if notice_at and time.monotonic() > notice_at:
                progress.say("waiting for the cluster to start the learners")
                notice_at = None


@contextmanager
def hired(config: Config, scorers: Sequence[str], trials: range, dashboard: bool) -> Iterator[Crew]:
    """Connect to Ray, check that the cluster can hold the work, and start the reward actors."""
    with connected(dashboard), chdir(STABLE_FOLDER):
        resources = plan_resources(possible_nodes(), config, scorers, trials)
        yield Crew(resources, start_rewards(resources))


def run_on_learners(work: Work, config: Config, log: Logger, dashboard: bool = False) -> Any:
    with hired(config, config.scorers, range(1, 2), dashboard) as crew, closing(crew.run(work)) as messages:
        for message in messages:
            if isinstance(message, Returned):
                return message.value
            log(message)
