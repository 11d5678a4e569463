"""Joining a Ray cluster, or starting a private one that listens on loopback and contacts nothing."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.utils import get_num_cpus

from rlstyle.progress import say

PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this makes loopback the node's address.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_worker_maximum_startup_concurrency": "8",  # At four workers for each of these, Ray prints a warning.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Idle helpers take time from a laptop's few cores, and each interruption stalls all of the learner's threads.
QUIET = {
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_worker_niceness": "0",
}
OBJECT_STORE_BYTES = 200_000_000  # Only text passes through it.
SECONDS_TO_EXIT = 3

_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process.


@contextmanager
def connected(dashboard: bool = False) -> Iterator[None]:
    """Ray for the length of the block: the cluster that RAY_ADDRESS names, as in a job, or else a private one."""
    if ray.is_initialized():
        yield
    elif os.environ.get("RAY_ADDRESS", "local") != "local":
        with ray.init(logging_level=logging.ERROR, log_to_driver=False):
            yield
    else:
        with _private_cluster(dashboard):
            yield


def private_home(folder: Path) -> str:
    """Ray asks cloud metadata addresses who hosts it, unless its home folder has this file."""
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return str(folder)


@contextmanager
def _private_cluster(dashboard: bool) -> Iterator[None]:
    environment = PRIVATE | ({} if dashboard else QUIET) | {"RAY_AUTH_TOKEN": _TOKEN}
    earlier = set(psutil.Process().children(recursive=True))
    with (
        TemporaryDirectory() as home,
        patch.dict(os.environ, environment),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # Read from the environment on import.
    ):
        workers = {"env_vars": {"HOME": str(Path.home())}}  # They keep the user's.
        try:
            with patch.dict(os.environ, HOME=private_home(Path(home))):
                context = ray.init(
                    address="local",
                    num_cpus=min(get_num_cpus(), len(os.sched_getaffinity(0))),  # Ray overlooks taskset and Slurm.
                    include_dashboard=dashboard,
                    object_store_memory=OBJECT_STORE_BYTES,
                    runtime_env=workers,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
            if dashboard:
                say(f"the Ray dashboard is at http://{context.dashboard_url}; its token is {_TOKEN}")
            yield
        finally:
            started = set(psutil.Process().children(recursive=True)) - earlier
            ray.shutdown()
            _end(started)


def _end(processes: set[psutil.Process]) -> None:
    """Workers busy in native code can outlive their raylet."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=SECONDS_TO_EXIT)
