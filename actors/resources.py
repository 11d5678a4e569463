"""What each process reserves, and how many threads it computes on."""

from dataclasses import dataclass

import psutil
import ray

# Ray starves a small machine if each process reserves a whole CPU, so they reserve a token share and set their threads.
TOKEN_CPU = 0.01
MAX_THREADS = 16


@dataclass(frozen=True)
class Resources:
    gpu: bool
    threads: int

    @property
    def overlap(self) -> bool:
        """Whether rewards are scored while the learner computes.

        On CPUs they take turns on all cores instead, because sharing a core stalls every parallel loop.
        """
        return self.gpu


def plan_resources() -> Resources:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpu = any(node.get("GPU") for node in nodes)
    cpus = int(max(node.get("CPU", 0) for node in nodes))
    cores = min(cpus, max(2, psutil.cpu_count(logical=False) or cpus))
    return Resources(gpu, max(1, min(MAX_THREADS, cores // 4 if gpu else cores)))
