"""What runs in each Ray Train worker."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.util.queue import Queue

from actors.resources import Resources, settle_in
from actors.rewards import ActorPanel, Replicas
from rlstyle import progress
from rlstyle.errors import UserError
from rlstyle.logbook import Logger
from rlstyle.rewards.panel import Panel

Work = Callable[[Callable[[], Panel], Logger], Any]

LONGEST_WAIT = timedelta(days=7)  # The others wait through the leader's own stages. Ray Train notices a dead one.


@dataclass(frozen=True)
class Returned:
    value: Any


def work_as_learner(work: Work, resources: Resources, rewards: Replicas, mail: Queue) -> None:
    """The leader posts its progress, logs and result to `mail`. Once that is closed, its next post ends them all."""
    settle_in(resources.threads, bool(resources.gpus))
    rank = ray.train.get_context().get_world_rank()
    if resources.learners > 1:
        _join_team(rank, resources)
    post = mail.put if rank == 0 else lambda _: None
    progress.redirect(post)
    try:
        post(Returned(work(partial(ActorPanel, rewards, resources.overlap, rank), post)))
    except (UserError, OSError) as error:
        mail.put(UserError(str(error)))
        raise


def _join_team(rank: int, resources: Resources) -> None:
    """As TorchTrainer would, but its store listens on every interface, and this one only on the node's address."""
    import torch
    import torch.distributed as dist

    server = socket.create_server((ray.util.get_node_ip_address(), 0)) if rank == 0 else None
    host, port = broadcast_from_rank_zero(server and server.getsockname())
    listening = server.detach() if server else None
    store = dist.TCPStore(host, port, resources.learners, rank == 0, LONGEST_WAIT, master_listen_fd=listening)
    # NCCL refuses two learners on one GPU.
    backend = "cpu:gloo,cuda:nccl" if resources.gpus > 0.5 and torch.cuda.is_available() else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=resources.learners, timeout=LONGEST_WAIT)
