"""The run folder. docs/runs.md describes its format."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import yaml

from rlstyle.config import HARDWARE_KEYS, Config
from rlstyle.corpus import Corpus
from rlstyle.errors import UserError
from rlstyle.files import flush, read_json, read_text, write_json, write_text
from rlstyle.logbook import METRICS, SAMPLES
from rlstyle.migration import stored_config
from rlstyle.recipes import flatten
from rlstyle.storage import Place, place_at

FORMAT = 2
CORPUS, CONFIG, BEST = "corpus.json", "config.yaml", "best"
# Beside the best stage's own model, what `model/` takes from the stages.
MODEL_STAGES = {
    "mrrl": ("backbone", "guide", "grader"),
    "flow": ("autoencoder", "flow", "guide", "trigrams"),
    "styins": ("shared-backbone", "detector"),
}


@dataclass(frozen=True)
class Folder:
    """What a run and a sweep have in common: a manifest, settings, text and stages."""

    place: Place
    KIND: ClassVar[str]

    @property
    def stages(self) -> Place:
        return self.place / "stages"

    def exists(self) -> bool:
        return self._manifest_file.is_file()

    def manifest(self) -> dict[str, Any]:
        manifest = read_json(self._manifest_file.pull())
        if manifest["format"] > FORMAT:
            raise UserError(f"{self.place} has format {manifest['format']}, which needs a newer rlstyle")
        return manifest

    def config(self) -> Config:
        return stored_config(yaml.safe_load(read_text((self.place / CONFIG).pull())), self.manifest()["format"])

    def corpus(self) -> Corpus:
        return read_corpus(self.place / CORPUS)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one command."""
        if any(not name.startswith(".") for name in self.place.names()) and not self.exists():
            raise UserError(f"{self.place} holds other files and is not a {self.KIND} folder; choose another --out")
        with (self.place / ".lock").locked(f"another command is training in {self.place}"):
            yield

    @property
    def _manifest_file(self) -> Place:
        return self.place / f"{self.KIND}.json"

    def _write_manifest(self, manifest: dict[str, Any]) -> None:
        with self._manifest_file.writing() as path:
            write_json(path, manifest)

    def _begin(self, config: Config, corpus: Corpus, inputs: dict[str, str], **more: Any) -> None:
        self._write_manifest({"format": FORMAT, "styles": corpus.all_styles, "inputs": inputs, **more})
        write_config(self.place / CONFIG, config)
        with (self.place / CORPUS).writing() as path:
            write_text(path, corpus.model_dump_json())

    def _changes(self, config: Config, inputs: dict[str, str]) -> list[str]:
        # The text decides whether data is the same, wherever it now lies.
        old, new = (flatten(each.model_dump(exclude={"data", *HARDWARE_KEYS})) for each in (self.config(), config))
        return differences(old | self.manifest()["inputs"], new | inputs)


class Run(Folder):
    KIND = "run"

    @staticmethod
    def finished(location: str | Path) -> Run:
        """The run there or, in a sweep's folder, its best one."""
        place = place_at(location)
        run = Run(place / BEST if (place / "sweep.json").is_file() else place)
        if not run.exists():
            raise UserError(f"{run.place} is not a run folder: it has no run.json")
        if not run.is_finished():
            raise UserError(f"{location} has not finished training; repeat its train command to resume")
        return run

    @property
    def stages(self) -> Place:
        """A sweep's best run has them in the sweep's folder."""
        parent = self.place.parent
        is_best = self.place == parent / BEST and (parent / "sweep.json").is_file()
        return (parent if is_best else self.place) / "stages"

    @cached_property
    def model(self) -> Path:
        return (self.place / "model").pull()

    @property
    def method(self) -> str:
        return self.manifest().get("method", "mrrl")

    @cached_property
    def written(self) -> list[str]:
        """The styles that its model writes."""
        manifest = self.manifest()
        return [manifest["to"]] if manifest.get("to") else manifest["styles"]

    def stage(self, name: str) -> Path:
        return (self.stages / self.manifest()["stages"][name]["folder"]).pull()

    def is_finished(self) -> bool:
        return "best" in self.manifest()

    def prepare(self, config: Config, corpus: Corpus, inputs: dict[str, str], overwrite: bool) -> bool:
        """Record what is to be trained. Returns False if exactly that has finished already.

        `inputs` holds digests of the text, and of the files that settings point to, such as a reward's code.
        """
        if self.exists() and self.is_finished():
            changes = self._changes(config, inputs)
            if not changes:
                return False
            if not overwrite:
                raise UserError(
                    f"{self.place} holds a finished model, and this command changes {', '.join(changes)}; "
                    "choose another --out, or add --overwrite"
                )
        self._begin(config, corpus, inputs, method=config.method, to=config.to)
        return True

    def finish(self, stages: Place, results: dict[str, Any]) -> None:
        """Copy the chosen model out of `stages`, then mark the run as finished."""
        names = [name for name in (*MODEL_STAGES[self.method], results["best"]) if name in results["stages"]]
        folders = [(stages / results["stages"][name]["folder"]).pull() for name in names]
        (self.place / "model").remove()
        with (self.place / "model").writing() as model:
            for folder in folders:
                logs = shutil.ignore_patterns("stage.json", METRICS, SAMPLES, "checkpoint.pt")
                shutil.copytree(folder, model, ignore=logs, dirs_exist_ok=True)
            flush(model)
        self._write_manifest(self.manifest() | results)


def policy_file(folder: Path, target: int) -> Path:
    """The weights of the policy that writes style number `target`."""
    return folder / f"to_{target}.safetensors"


def read_corpus(file: Place) -> Corpus:
    return Corpus.model_validate_json(read_text(file.pull()))


def write_config(file: Place, config: Config) -> None:
    with file.writing() as path:
        write_text(path, yaml.safe_dump(config.model_dump(), sort_keys=False))


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if old.get(key, {}) != new.get(key, {})]
