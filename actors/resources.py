"""What each process reserves, and how many threads it computes on."""

from dataclasses import dataclass

import psutil
import ray

# Ray starves a small machine if each process reserves a whole CPU, so they reserve a token share and set their threads.
TOKEN_CPU = 0.01
CORES_TO_OVERLAP = 8
MAX_THREADS = 16


@dataclass(frozen=True)
class Resources:
    gpu: bool
    learner_threads: int
    reward_threads: int
    overlap: bool  # Whether rewards are scored while the learner computes.


def plan_resources() -> Resources:
    """On few cores, learner and rewards take turns on all of them: sharing cores stalls every parallel loop."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpu = any(node.get("GPU") for node in nodes)
    cpus = int(max(node.get("CPU", 0) for node in nodes))
    threads_per_core = (psutil.cpu_count() or 1) // (psutil.cpu_count(logical=False) or 1)
    cores = max(1, min(cpus, 2), cpus // max(1, threads_per_core))
    if gpu or cores >= CORES_TO_OVERLAP:
        return Resources(gpu, min(MAX_THREADS, max(1, cores // 2)), min(MAX_THREADS, max(1, cores // 4)), overlap=True)
    return Resources(gpu, cores, cores, overlap=False)
