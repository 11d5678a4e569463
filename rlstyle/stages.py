"""Stages: work whose files are named by a hash of all that shaped them, so none is redone and none is stale."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import torch
from accelerate.utils import set_seed
from pydantic import BaseModel

from rlstyle import __version__, team
from rlstyle.files import digest, flush, read_json, write_bytes, write_json
from rlstyle.process import release_memory
from rlstyle.progress import say
from rlstyle.storage import Place

SUMMARY, CHECKPOINT = "stage.json", "checkpoint.pt"

Summary = dict[str, Any]
Work = Callable[[Path], Summary]


@dataclass(frozen=True)
class Stage:
    name: str
    place: Place
    summary: Summary
    seconds: float

    @property
    def key(self) -> str:
        return self.place.local.name

    @property
    def folder(self) -> Path:
        return self.place.pull()


@dataclass
class Stages:
    root: Place
    seed: int
    corpus_digest: str
    announce_reuse: bool = True
    done: dict[str, Stage] = field(default_factory=dict)
    # Seeded for each stage, alike in every learner. Libraries draw from the global one whenever they please.
    random: Random = field(default_factory=Random)

    def run(self, name: str, inputs: list[Any], work: Work, together: bool = False) -> Stage:
        """Run `work` unless it has finished before. `inputs` are the stages and settings that it reads.

        The leader works alone, or `together` with the other learners, whose files are thrown away.
        """
        key = f"{name}-{digest([__version__, self.seed, self.corpus_digest, _plain(inputs)])}"
        set_seed(self.seed_for(name))
        self.random.seed(self.seed_for(name))
        with self._claimed(key) as is_wanted:
            if is_wanted and team.leads():
                with nullcontext() if together else team.alone():
                    self._make(name, key, work)
            elif is_wanted and together:
                with TemporaryDirectory() as unwanted:
                    work(Path(unwanted))
            elif self.announce_reuse:
                say(f"{name}: already done")
        if is_wanted:
            release_memory()
        record = team.from_leader(lambda: read_json((self.root / key / SUMMARY).pull()))
        self.done[name] = Stage(name, self.root / key, **record)
        return self.done[name]

    def seed_for(self, name: str) -> int:
        return int(digest([self.seed, name]), 16) % 2**32

    def save_checkpoint(self, folder: Path, state: dict[str, Any]) -> None:
        """Keep `state` for the stage that is at work in `folder`, until it has finished."""
        if team.leads():
            torch.save(state, serialised := io.BytesIO())
            with (self.root / folder.name / CHECKPOINT).writing() as path:
                write_bytes(path, serialised.getbuffer())

    def load_checkpoint(self, folder: Path) -> dict[str, Any] | None:
        def load() -> dict[str, Any] | None:
            file = self.root / folder.name / CHECKPOINT
            return torch.load(file.pull(), map_location="cpu", weights_only=True) if file.is_file() else None

        return team.from_leader(load)

    @contextmanager
    def _claimed(self, key: str) -> Iterator[bool]:
        """Whether the stage is still to do. Of trials that need the same one, the first makes it and the rest wait."""
        summary = self.root / key / SUMMARY
        with (self.root / f".{key}.lock").locked() if team.leads() and not summary.is_file() else nullcontext():
            yield not team.from_leader(summary.is_file)

    def _make(self, name: str, key: str, work: Work) -> None:
        place, scratch = self.root / key, self.root / f"{key}.partial"
        scratch.local.mkdir(parents=True, exist_ok=True)
        started = time.perf_counter()
        summary = work(scratch.local)
        seconds = time.perf_counter() - started
        write_json(scratch.local / SUMMARY, {"summary": summary, "seconds": seconds})
        flush(scratch.local)
        scratch.local.rename(place.local)
        (place.local / CHECKPOINT).unlink(missing_ok=True)
        place.push(last=SUMMARY)
        scratch.remove()
        facts = [f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in summary.items()]
        say(f"{name}: done in {seconds:.0f} s" + "; " * bool(facts) + ", ".join(facts))


def _plain(value: object) -> object:
    if isinstance(value, Stage):
        return value.key
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.model_dump() if isinstance(value, BaseModel) else value
