"""One RL update, rewards aside, against the fastest stock loop."""

import random
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.race import Entry, Result, fastest, race, started
from benchmarks.stock import LEARNING_RATE, stand_in_reward, stock_step
from benchmarks.workload import Workload, from_run, warmed_up
from rlstyle.mrrl.update import advantages, experiences
from rlstyle.policy.hardware import activation_dtype, default_device, training_precision
from rlstyle.policy.learner import Learner
from rlstyle.policy.linear import constant_linear
from rlstyle.policy.tape import Tape
from rlstyle.run import Run

SOURCES = 16
UNMEASURED = 10  # Turns in which every contender compiles kernels and grows its heap, as early in any training.
ON_GPU = default_device().type == "cuda"


class OurStep:
    def __init__(self, workload: Workload, restricted: bool) -> None:
        self.policy = workload.ours(restricted)
        self.learner, self.steps = Learner(self.policy, LEARNING_RATE), 0

    def __call__(self, given: tuple[list[str], int]) -> dict[str, float]:
        texts, draws = given
        self.steps += 1
        sources, tape = self.policy.codec.sources(texts), Tape()
        groups = self.policy.sample(sources, draws, seed=(self.steps,), tape=tape)
        samples = [sample for group in groups for sample in group]
        gains = advantages([stand_in_reward(sample.tokens) for sample in samples], groups)
        self.learner.learn(experiences(sources, groups, gains), tape=tape)

        prefixes = [len({tuple(s.tokens[:n]) for s in group for n in range(len(s.tokens))}) for group in groups]
        passes = [
            (3 if ON_GPU else 2) if len(group) > 1 or draws == 1 else 1 for group in groups
        ]  # Forward and backward; a GPU goes forward twice.
        flops = sum(n * self._flops(len(x), nodes) for n, x, nodes in zip(passes, sources, prefixes, strict=True))
        length = fmean([len(sample.tokens) for sample in samples], [sample.count for sample in samples])
        return {"length": length, "distinct": len(samples) / (draws * len(texts)), "flops": flops}

    def _flops(self, source_tokens: int, prefixes: int) -> int:
        """One pass through the linear layers, without padding, repeats, attention or adapters."""
        config = self.policy.backbone.model.config
        square, feed_forward = config.d_model**2, 2 * config.d_model * config.encoder_ffn_dim
        read = config.encoder_layers * (4 * square + feed_forward) + config.decoder_layers * 2 * square
        write = config.decoder_layers * (6 * square + feed_forward) + config.d_model * len(
            self.policy.backbone.vocabulary
        )
        return 2 * (source_tokens * read + prefixes * write)


def measure(arguments: Namespace) -> dict[str, Any]:
    rounds = arguments.rounds or (30 if ON_GPU else 5)
    with TemporaryDirectory() as scratch:
        run = Run.finished(arguments.run) if arguments.run else None
        short = from_run(run, "warmup", Path(scratch, "a")) if run else warmed_up(arguments.data, Path(scratch, "a"))
        long = warmed_up(arguments.long_data, Path(scratch, "b"), 1 if arguments.long_data else 3)
        peers = _audition(short)
        rows = _compare(short, "short", peers, rounds, UNMEASURED)
        # On long sentences a peer takes over 8 GB, so only the first row's winner goes on.
        rows += _compare(long, "long", peers if ON_GPU else [rows[0]["peer"]], rounds, UNMEASURED if ON_GPU else 2)
    results = {"speedup": rows[0]["speedup"], "matrix product GFLOP/s": (rate := _product_rate()) / 1e9, "rows": rows}
    for row in rows:
        row["share of that rate"] = row["useful GFLOP/s"] * 1e9 / rate
    if run:
        from benchmarks.on_ray import overhead

        results["on Ray"] = [overhead(run, 4 * rounds)]
    return results


def _peer(workload: Workload, name: str) -> Entry:
    dtype, tuning, attention = name.split()
    return partial(stock_step, workload, getattr(torch, dtype), attention, tuning == "LoRA")


def _audition(workload: Workload) -> list[str]:
    """The two fastest ways to run the stock loop on this machine."""
    dtypes = ["bfloat16"] if ON_GPU else ["bfloat16", "float32"]
    inputs = _batches(workload, 8, 6) if ON_GPU else [(workload.texts[:1], 2), (workload.texts[:8], 8)]
    results: dict[str, Result] = {}
    for dtype in dtypes:
        names = [f"{dtype} {tuning} {attention}" for tuning in ("full", "LoRA") for attention in ("sdpa", "eager")]
        with started({name: _peer(workload, name) for name in names}) as pools:
            results |= race(pools, inputs, 1, f"trying {dtype} peers")
    first = fastest(results)
    return [first, min(results.keys() - {first}, key=lambda name: results[name].median)]


def _batches(workload: Workload, draws: int, count: int) -> list[tuple[list[str], int]]:
    return [(random.Random(seed).choices(workload.texts, k=SOURCES), draws) for seed in range(count)]


def _compare(workload: Workload, title: str, peers: list[str], rounds: int, unmeasured: int) -> list[dict[str, Any]]:
    ours: dict[str, Entry] = {"ours": partial(OurStep, workload, True), "full": partial(OurStep, workload, False)}
    rows = []
    with started(ours | {name: _peer(workload, name) for name in peers}) as pools:
        for draws in (8, 1):
            work = f"{title}, {SOURCES} x {draws}"
            results = race(pools, _batches(workload, draws, unmeasured + rounds), unmeasured, work)
            name = fastest({name: results[name] for name in peers})
            own, peer = results["ours"], results[name]
            rows.append(
                {
                    "work": work,
                    "ours s": own.median,
                    "peer s": peer.median,
                    "peer": name,
                    "speedup": peer.median / own.median,
                    "full vocabulary": peer.median / results["full"].median,
                    "ours MB": own.peak_mb,
                    "peer MB": peer.peak_mb,
                    "tokens": fmean(output["length"] for output in own.outputs),
                    "peer tokens": fmean(output["length"] for output in peer.outputs),
                    "distinct": fmean(output["distinct"] for output in own.outputs),
                    "useful GFLOP/s": sum(output["flops"] for output in own.outputs) / sum(own.seconds) / 1e9,
                }
            )
    return rows


def _product_rate() -> float:
    """FLOP/s of one large product, in the precision that training uses."""
    device, (rows, size) = default_device(), (8192, 8192) if ON_GPU else (2048, 2048)
    precision = training_precision(device)
    layer = constant_linear(torch.randn(size, size, device=device), torch.zeros(size, device=device), precision)
    x, seconds = torch.randn(rows, size, device=device, dtype=activation_dtype(precision)), []
    for _ in range(10):
        began = time.perf_counter()
        layer(x)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * rows * size**2 / min(seconds)
