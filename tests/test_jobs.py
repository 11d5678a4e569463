"""Jobs on Ray's real autoscaler, whose nodes are processes on this machine."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import yaml
from conftest import (
    PATIENCE,
    TESTS,
    addresses,
    assert_on_loopback,
    descendants,
    learned_bytes,
    rewind,
    stage_folders,
    until,
)
from ray.autoscaler._private.util import prepare_config

from actors.cluster import PRIVATE, private_home
from rlstyle import Rewriter
from rlstyle.files import read_json

pytestmark = pytest.mark.cluster

RAY = str(Path(sys.executable).with_name("ray"))


@dataclass
class Cluster:
    head: psutil.Popen
    address: str
    environment: dict

    def submit(self, *words):
        job = ["job", "submit", "--address", self.address, "--working-dir", ".", "--", "python", "-m", "rlstyle"]
        options = {"cwd": TESTS.parent, "env": self.environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([RAY, *job, *map(str, words)], text=True, **options)

    def run(self, *words):
        job = self.submit(*words)
        return job.communicate(timeout=PATIENCE)[0], job.returncode

    def workers(self):
        return [each for each in descendants(self.head, "raylet") if each.ppid() != self.head.pid]


def local_version(port):
    """cluster.yaml's shape, with two workers whose GPUs only the scheduler believes in."""
    shipped = prepare_config(yaml.safe_load((TESTS.parent / "cluster.yaml").read_text()) | {"docker": {}})
    head, worker = shipped["available_node_types"].values()
    worker |= {"max_workers": 2, "resources": worker["resources"] | {"CPU": 2, "object_store_memory": 200_000_000}}
    flags = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
    provider = {"type": "external", "module": "spot_provider.SpotProvider", "gcs_address": f"127.0.0.1:{port}"}
    kinds = {"ray.head.default": head | {"node_config": {}}, "gpu": worker | {"node_config": {}}}
    emptied = {key: type(value)() for key, value in shipped.items() if key.endswith(("commands", "mounts", "auth"))}
    changes = {"max_workers": 2, "idle_timeout_minutes": 0.1, "head_node_type": "ray.head.default", "docker": {}}
    return (
        shipped | emptied | changes | {"provider": provider | dict.fromkeys(flags, True), "available_node_types": kinds}
    )


@pytest.fixture(scope="module")
def cluster():
    with TemporaryDirectory() as home, socket.socket() as deaf:
        with ExitStack() as stack:
            spare = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(4)]
            gcs, dashboard, agent, client = (each.getsockname()[1] for each in spare)
        deaf.bind(("127.0.0.1", 0))  # A head sends one usage report even with statistics off.
        environment = os.environ | PRIVATE | {"HOME": private_home(Path(home)), "RAY_FAKE_CLUSTER": "1"}
        environment["RAY_USAGE_STATS_REPORT_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        environment["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        environment["PYTHONPATH"] = str(TESTS)
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        Path(home, "local.yaml").write_text(yaml.safe_dump(local_version(gcs)))
        start = f"start --head --block --num-cpus 0 --port {gcs} --dashboard-port {dashboard} --temp-dir {home}/ray"
        start += f" --dashboard-agent-listen-port {agent} --ray-client-server-port {client}"
        start += f" --object-store-memory 200000000 --autoscaling-config {home}/local.yaml"
        head = psutil.Popen([RAY, *start.split()], env=environment, stdout=subprocess.DEVNULL)
        try:
            until(lambda: time.sleep(0.5) or agent in [port for _, port in addresses(head)], head)
            yield Cluster(head, f"http://127.0.0.1:{dashboard}", environment)
        finally:
            family = [head, *head.children(recursive=True)]
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(family, 10)


@pytest.fixture(scope="module")
def undisturbed(cluster, tmp_path_factory):
    """A job with two learners, and the nodes before it, the nodes in it, and the addresses that it used."""
    run, before = tmp_path_factory.mktemp("shared") / "run", cluster.workers()
    job = cluster.submit("train", "tiny", "--out", run, "learners=2")
    until(lambda: list(run.glob("stages/infillers-*")) or job.poll() is not None)
    during, used = cluster.workers(), addresses(cluster.head)
    output = job.communicate(timeout=PATIENCE)[0]
    assert job.returncode == 0, output
    return run, before, during, used


def test_a_job_adds_nodes_trains_and_lets_them_go(cluster, undisturbed):
    run, before, during, used = undisturbed
    assert (len(before), len(during)) == (0, 2)
    assert Rewriter.load(run).rewrite(["The soup was cold."], to="positive")[0]
    assert_on_loopback(used)
    until(lambda: time.sleep(1) or not cluster.workers(), cluster.head)


def test_a_job_outlives_a_worker_node(cluster, undisturbed, tmp_path):
    run = shutil.copytree(undisturbed[0], tmp_path / "run")
    rewind(run, *list(stage_folders(run))[-4:])
    job = cluster.submit("train", "tiny", "--out", run, "learners=2")
    until(lambda: list(run.glob("stages/rl-*/checkpoint.pt")), job)
    node = max(cluster.workers(), key=lambda node: len(descendants(node, "RewardActor")))
    assert descendants(node, "RayTrainWorker")
    for process in [node, *node.children(recursive=True)]:
        process.kill()
    output = job.communicate(timeout=PATIENCE)[0]
    assert job.returncode == 0 and "training resumes" in output, output
    assert learned_bytes(run) == learned_bytes(undisturbed[0])


def test_a_sweep_runs_as_a_job_with_a_trial_on_each_node(cluster, tmp_path):
    output, status = cluster.run("sweep", "rewards", "--recipe", "tiny", "--out", tmp_path, "sweep.trials=2")
    assert status == 0, output
    assert output.count("warmup: done in") == 1 and output.index("trial 1:") < output.index("trial 0 ")
    assert len(read_json(tmp_path / "sweep.json")["trials"]) == 2 and Rewriter.load(tmp_path).styles


def test_a_job_that_cannot_work_is_refused(cluster, tmp_path):
    output, status = cluster.run("train", "tiny", "--out", tmp_path, "learners=3")
    assert status and "GPUs are short: 3 needed, at most 2" in output
    output, status = cluster.run("train", "tiny")
    assert status and "Ray deletes a job's working folder" in output
