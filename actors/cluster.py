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

PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this makes loopback the node's address.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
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


@contextmanager
def connected() -> Iterator[None]:
    """Ray for the length of the block: the cluster that RAY_ADDRESS names, as in a job, or else a private one."""
    if ray.is_initialized():
        yield
    elif os.environ.get("RAY_ADDRESS", "local") != "local":
        with ray.init(logging_level=logging.ERROR):
            yield
    else:
        with _private_cluster():
            yield


@contextmanager
def _private_cluster() -> Iterator[None]:
    environment = PRIVATE | QUIET | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    earlier = set(psutil.Process().children(recursive=True))
    with (
        TemporaryDirectory() as home,
        patch.dict(os.environ, environment),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # Read from the environment on import.
    ):
        # Ray asks cloud metadata addresses who hosts it unless its home folder has this file. Workers keep the user's.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        workers = {"env_vars": {"HOME": str(Path.home())}}
        try:
            with patch.dict(os.environ, HOME=home):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                    runtime_env=workers,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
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
