"""What each process reserves, and how many threads it computes on."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from actors.nodes import Node
from rlstyle.config import SMALL_REWARDS, Actor, Config
from rlstyle.errors import UserError
from rlstyle.process import tune_process

# Ray starves a small machine if each helper reserves a CPU, so they take a token share of what learners leave free.
TOKEN_CPU, LEFT_FREE = 0.001, 0.2
MAX_THREADS = 16
LEARNER_GPUS = 0.6  # Over half, so that no two learners share a GPU. The rest is room for rewards.
REWARD_GPUS = 0.1
# Where every process stands. Nodes on one machine share a job's folder, and each new one deletes and unpacks it.
STABLE_FOLDER = "/"


@dataclass(frozen=True)
class Resources:
    learners: int
    gpus: float  # For each learner.
    threads: int
    rewards: dict[str, list[float]]  # Each replica's share of a GPU.
    trials: int  # Runs at once.
    # Whether rewards score while learners compute. Without spare cores they take turns instead,
    # because sharing a core stalls every parallel loop.
    overlap: bool

    @property
    def for_learner(self) -> dict[str, float]:
        return {"CPU": TOKEN_CPU, "GPU": self.gpus} if self.gpus else {"CPU": self.threads - LEFT_FREE}


def plan_resources(nodes: Sequence[Node], config: Config, scorers: Sequence[str], trials: range) -> Resources:
    """For as many `trials` at once as the nodes serve well. Fails if they can never hold the fewest."""
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes if node.cpus)
    share = config.gpus if config.gpus is not None else LEARNER_GPUS if gpus else 0
    rewards = _reward_shares(config, scorers, on_gpus=bool(share))
    asked = {f"actors.{name}": shares for name, shares in rewards.items() if any(shares)}

    def gpus_needed(count: int) -> int:
        return _pack([share] * count * config.learners + [each for shares in asked.values() for each in shares])

    def places(threads: int) -> int:
        return sum(node.cpus // threads for node in nodes)

    def is_roomy(count: int) -> bool:
        slots = sum(max(1, node.cpus // MAX_THREADS) for node in nodes if node.cpus)
        return gpus_needed(count) <= gpus and (bool(share) or count * config.learners <= slots)

    count = max(filter(is_roomy, trials), default=trials[0])
    learners = count * config.learners
    who = f"learners={config.learners}" + (f" in each of {count} trials at once" if count > 1 else "")
    if gpus_needed(count) > gpus:
        wanted = [f"{who} with gpus={share:g}"] * bool(share) + [f"{k} {len(v)} x {v[0]:g}" for k, v in asked.items()]
        raise UserError(f"GPUs are short: {gpus_needed(count)} needed, at most {gpus} to be had ({'; '.join(wanted)})")
    if share:
        threads = min(node.cpus // (4 * node.gpus) for node in nodes if node.gpus and node.cpus)
        return Resources(config.learners, share, min(MAX_THREADS, max(1, threads)), rewards, count, overlap=True)
    if learners > cpus:
        raise UserError(f"CPUs are short: {learners} needed, at most {cpus} to be had ({who})")
    threads = max(n for n in range(1, MAX_THREADS + 1) if places(n) >= learners)
    return Resources(config.learners, 0, threads, rewards, count, overlap=places(threads) > learners)


def _reward_shares(config: Config, scorers: Sequence[str], on_gpus: bool) -> dict[str, list[float]]:
    actors = {name: config.actors.get(name, Actor()) for name in scorers}
    large = {name: actor.replicas for name, actor in actors.items() if on_gpus and name not in SMALL_REWARDS}
    default = min(REWARD_GPUS, math.floor(1000 * (1 - LEARNER_GPUS) / max(1, sum(large.values()))) / 1000)
    return {
        name: [default * (name in large) if actor.gpus is None else actor.gpus] * actor.replicas
        for name, actor in actors.items()
    }


def _pack(shares: list[float]) -> int:
    """How many GPUs hold these shares, the largest first."""
    used: list[float] = []
    for share in sorted(filter(None, shares), reverse=True):
        index = next((index for index, taken in enumerate(used) if taken + share <= 1 + 1e-9), len(used))
        used[index : index + 1] = [sum(used[index : index + 1]) + share]
    return len(used)


def settle_in(threads: int, has_gpu: bool) -> None:
    """Fit a worker process to what it reserved."""
    os.chdir(STABLE_FOLDER)
    if not has_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray shows every GPU to a process that reserved none.
    import torch

    tune_process()
    # Ray counts a core's hardware threads as CPUs, and they add speed only on the smallest machines.
    cores = threads * (psutil.cpu_count(logical=False) or psutil.cpu_count()) // psutil.cpu_count()
    torch.set_num_threads(threads if threads == MAX_THREADS else min(threads, max(2, cores)))
