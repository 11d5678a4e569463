"""Every command and the Python API, from start to exit, on a small input and on one ten times larger."""

import random
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import psutil

from benchmarks.workload import DEMO
from rlstyle.config import Data
from rlstyle.corpus import load_corpus
from rlstyle.progress import track
from rlstyle.run import Run

SIZES = {"train": 300, "rewrite": 1_000, "evaluate": 50, "ratings": 2_000}  # The small input's lines, for each style.
SWEEP = ["sweep", "rewards", "--recipe", "tiny", "sweep.trials=2"]
API = """import sys
from rlstyle import Rewriter
Rewriter.load(sys.argv[1]).rewrite(open(sys.argv[2], encoding="utf-8").read().splitlines(), to=sys.argv[3])"""


def measure(arguments: Namespace) -> dict[str, Any]:
    """`train`, `sweep` and `report` use the tiny recipe. The others use the given run, or else the one made here."""
    corpus = Run.finished(arguments.run).corpus() if arguments.run else load_corpus(Data(folder=str(DEMO)))
    pools = [random.Random(0).sample(lines, len(lines)) for lines in corpus.train]

    def write(path: Path, style: int, count: int, start: int = 0) -> Path:
        pool = pools[style]  # Past its end, lines are told apart by a number.
        lines = [f"{pool[i % len(pool)]} {i // len(pool) or ''}".strip() for i in range(start, start + count)]
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        commands: dict[tuple[str, int], list[Any]] = {}
        run, to, rlstyle = arguments.run or scratch / "run-1", corpus.styles[1], ["-m", "rlstyle"]
        for scale in (1, 10):
            data, held_out = scratch / f"data-{scale}", scratch / f"held-out-{scale}"
            size = {feature: scale * lines for feature, lines in SIZES.items()}
            for style, name in enumerate(corpus.styles):
                write(data / f"train.{name}.txt", style, size["train"])
                write(held_out / f"train.{name}.txt", style, size["train"])
                write(held_out / f"test.{name}.txt", style, size["evaluate"], size["train"])
            text = write(scratch / f"input-{scale}.txt", 0, size["rewrite"])
            document = scratch / f"document-{scale}.txt"
            odd = write(document, 1, size["rewrite"] // 20).read_text(encoding="utf-8")
            document.write_text(text.read_text(encoding="utf-8") + odd, encoding="utf-8")
            ratings = _ratings(scratch / f"ratings-{scale}.csv", size["ratings"])
            out = scratch / f"run-{scale}"
            commands |= {
                ("train tiny", 2 * size["train"]): [*rlstyle, "train", "tiny", "--data", data, "--out", out],
                ("sweep tiny", 2 * size["train"]): [*rlstyle, *SWEEP, "--data", data, "--out", f"{out}-sweep"],
                ("report", 2 * size["train"]): [*rlstyle, "report", f"{out}-sweep"],
                ("rewrite", size["rewrite"]): [*rlstyle, "rewrite", run, "--to", to, text],
                ("rewrite --strength", size["rewrite"]): [*rlstyle, "rewrite", run, "--to", to, text, "--strength=0.5"],
                ("score", size["rewrite"]): [*rlstyle, "score", run, text],
                ("unify", size["rewrite"]): [*rlstyle, "unify", run, document],
                ("Rewriter.rewrite", size["rewrite"]): ["-c", API, run, text, to],
                ("evaluate", 2 * size["evaluate"]): [*rlstyle, "evaluate", run, "--data", held_out],
                ("ratings", size["ratings"]): [*rlstyle, "ratings", ratings],
            }
        commands[("export", 0)] = [*rlstyle, "export", run, scratch / "exported"]
        commands[("--help", 0)] = [*rlstyle, "--help"]
        rows = [{"feature": f, "lines": n, **_run(words)} for (f, n), words in track(commands.items(), "features")]

    rows.sort(key=lambda row: (row["feature"], row["lines"]))
    for small, large in pairwise(rows):
        if small["feature"] == large["feature"]:
            large |= {"time growth": large["s"] / small["s"], "memory growth": large["peak MB"] / small["peak MB"]}
    return {"rows": rows}


def _ratings(path: Path, count: int) -> Path:
    """Five workers to a group of 20 items."""
    chance = random.Random(0)
    rows = [f"{n // 5},{n // 100},{n % 5 + n // 500 * 5},{n // 5 % 5 + chance.randint(1, 3)}" for n in range(count)]
    path.write_text("\n".join(["item,group,worker,score", *rows]), encoding="utf-8")
    return path


def _run(words: list[Any]) -> dict[str, Any]:
    """Memory is the sum over the command's processes, which counts what they share more than once."""
    with TemporaryFile() as log:
        began, peak = time.perf_counter(), 1 << 20
        process = psutil.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(min(0.2, (time.perf_counter() - began) / 10))
        seconds = time.perf_counter() - began
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{words} failed:\n{log.read().decode()}")
    return {"s": seconds, "peak MB": peak >> 20}
