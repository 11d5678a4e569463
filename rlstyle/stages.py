"""Stages: work whose files are named by a hash of all that shaped them, so none is redone and none is stale."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from accelerate.utils import set_seed
from pydantic import BaseModel

from rlstyle.files import digest, read_json, write_json
from rlstyle.process import release_memory
from rlstyle.progress import say

SUMMARY = "stage.json"

Summary = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    folder: Path
    summary: Summary
    seconds: float


@dataclass
class Stages:
    root: Path
    seed: int
    corpus_digest: str
    done: dict[str, Stage] = field(default_factory=dict)

    def run(self, name: str, inputs: list[Any], work: Callable[[Path], Summary]) -> Stage:
        """Run `work` unless it has finished before. `inputs` are the stages and settings that it reads.

        An interrupted stage gets its own scratch folder again, so it may keep a checkpoint there.
        """
        key = digest([version("rlstyle"), self.seed, self.corpus_digest, _plain(inputs)])
        folder = self.root / f"{name}-{key}"
        if folder.is_dir():
            say(f"{name}: already done")
        else:
            scratch = folder.with_suffix(".partial")
            scratch.mkdir(parents=True, exist_ok=True)
            set_seed(self.seed_for(name))
            started = time.perf_counter()
            summary = work(scratch)
            write_json(scratch / SUMMARY, {"summary": summary, "seconds": time.perf_counter() - started})
            scratch.rename(folder)
            release_memory()
            facts = [f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in summary.items()]
            say(f"{name}: done in {time.perf_counter() - started:.0f} s" + "; " * bool(facts) + ", ".join(facts))
        self.done[name] = Stage(name, folder, **read_json(folder / SUMMARY))
        return self.done[name]

    def seed_for(self, name: str) -> int:
        return int(digest([self.seed, name]), 16) % 2**32


def _plain(value: object) -> object:
    if isinstance(value, Stage):
        return value.folder.name
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.model_dump() if isinstance(value, BaseModel) else value
