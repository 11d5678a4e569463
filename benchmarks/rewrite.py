"""Greedy rewriting, from text to text, against CTranslate2 and `generate`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.race import Entry, Result, fastest, race, started
from benchmarks.stock import CTranslate2, Transformers, convert_to_ctranslate2
from benchmarks.workload import Workload, from_run, warmed_up
from rlstyle.policy.hardware import activation_dtype, default_device, inference_precision, training_precision
from rlstyle.run import Run

MANY = 1000


def ours(workload: Workload, restricted: bool) -> Callable[[list[str]], list[str]]:
    return workload.ours(restricted).snapshot(inference_precision(default_device())).rewrite


def measure(arguments: Namespace) -> dict[str, Any]:
    rounds = arguments.rounds or 3
    with TemporaryDirectory() as scratch:
        checkpoint, converted = Path(scratch, "checkpoint"), Path(scratch, "converted")
        run = Run.finished(arguments.run) if arguments.run else None
        workload = from_run(run, run.manifest()["best"], checkpoint) if run else warmed_up(arguments.data, checkpoint)
        convert_to_ctranslate2(workload, converted)
        texts = list(islice(cycle(workload.texts), MANY))

        ctranslate2 = partial(CTranslate2, workload, converted)
        dtype, threads = activation_dtype(training_precision(default_device())), torch.get_num_threads()
        settings = {f"{w} workers, batches of {n}": (w, n) for w in sorted({1, threads}) for n in (32, 64, 128)}
        with started({name: partial(ctranslate2, *each, True) for name, each in settings.items()}) as pools:
            best = settings[fastest(race(pools, [texts[:50], texts], 1, "trying CTranslate2's settings"))]

        rows = []
        for work, inputs, unmeasured, (workers, batch_size) in (
            (f"{MANY:,} sentences", [texts] * (1 + rounds), 1, best),
            ("one sentence", [[text] for text in texts[: 10 + 20 * rounds]], 10, (1, 1)),
        ):
            entries: dict[str, Entry] = {
                "ours": partial(ours, workload, True),
                "ours, full vocabulary": partial(ours, workload, False),
                "CTranslate2": partial(ctranslate2, workers, batch_size, True),
                "CTranslate2, full vocabulary": partial(ctranslate2, workers, batch_size, False),
                "generate": partial(Transformers, workload, dtype, "sdpa"),
                "generate, eager attention": partial(Transformers, workload, dtype, "eager"),
            }
            with started(entries) as pools:
                rows += _rows(work, race(pools, inputs, unmeasured, work))
    return {"rows": rows}


def _rows(work: str, results: dict[str, Result]) -> list[dict[str, Any]]:
    def texts(result: Result) -> list[str]:
        return [text for output in result.outputs for text in output]

    return [
        {
            "work": work,
            "contender": name,
            "ms": 1000 * result.median,
            "times ours": result.median / results["ours"].median,
            "peak MB": result.peak_mb,
            "same as generate": fmean(map(str.__eq__, texts(result), texts(results["generate"]), strict=True)),
        }
        for name, result in results.items()
    ]
