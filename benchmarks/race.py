"""Contenders that take turns on the same inputs, each in its own process so that its memory is its own."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import torch

from rlstyle.process import tune_process
from rlstyle.progress import say, track

Entry = Callable[[], Callable[[Any], Any]]  # Loads a contender, which is then called with each input.

_contender: Callable[[Any], Any]


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    peak_mb: int = 0

    @property
    def median(self) -> float:
        return median(self.seconds)


def _enter(entry: Entry) -> None:
    global _contender
    tune_process()  # Peers get the same allocator settings.
    _contender = entry()
    Path("/proc/self/clear_refs").write_text("5")  # Peak memory counts from here, without the loader's copies.


def _turn(given: Any) -> tuple[float, Any, int]:
    started = time.perf_counter()
    output = _contender(given)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
        return time.perf_counter() - started, output, torch.cuda.max_memory_reserved() >> 20
    seconds = time.perf_counter() - started
    return seconds, output, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


@contextmanager
def started(entries: dict[str, Entry]) -> Iterator[dict[str, ProcessPoolExecutor]]:
    with ExitStack() as stack:
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for name in entries}
        for loading in [pools[name].submit(_enter, entry) for name, entry in entries.items()]:
            loading.result()
        yield pools


def race(
    pools: dict[str, ProcessPoolExecutor], inputs: Sequence[Any], unmeasured: int, title: str
) -> dict[str, Result]:
    """Give each input to every contender in turn. The first `unmeasured` only warm them up."""
    results = {name: Result() for name in pools}
    for index, given in enumerate(track(inputs, title)):
        for name, pool in pools.items():
            seconds, output, results[name].peak_mb = pool.submit(_turn, given).result()
            time.sleep(0.02)  # Its threads spin for a moment before they give up the cores.
            if index >= unmeasured:
                results[name].seconds.append(seconds)
                results[name].outputs.append(output)
    return results


def fastest(results: dict[str, Result]) -> str:
    say(", ".join(f"{name} {result.median:.3g} s" for name, result in results.items()))
    return min(results, key=lambda name: results[name].median)
