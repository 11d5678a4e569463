"""The run folder. docs/runs.md describes its format."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rlstyle.config import Config
from rlstyle.corpus import Corpus
from rlstyle.errors import UserError, unknown
from rlstyle.files import read_json, read_text, write_json, write_text
from rlstyle.recipes import flatten

FORMAT = 1
LOCK = ".lock"


@dataclass(frozen=True)
class Run:
    folder: Path

    @staticmethod
    def finished(folder: str | Path) -> "Run":
        run = Run(Path(folder))
        if not (run.folder / "run.json").is_file():
            raise UserError(f"{folder} is not a run folder: it has no run.json")
        if not run.is_finished():
            raise UserError(f"{folder} has not finished training; repeat its train command to resume")
        return run

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def stages(self) -> Path:
        return self.folder / "stages"

    def manifest(self) -> dict[str, Any]:
        manifest = read_json(self.folder / "run.json")
        if manifest["format"] > FORMAT:
            raise UserError(f"{self.folder} has format {manifest['format']}, which needs a newer rlstyle")
        return manifest

    def is_finished(self) -> bool:
        return "best" in self.manifest()

    def config(self) -> Config:
        return Config.model_validate(yaml.safe_load(read_text(self.folder / "config.yaml")))

    def corpus(self) -> Corpus:
        return Corpus.model_validate_json(read_text(self.folder / "corpus.json"))

    def style_index(self, style: str) -> int:
        styles = self.manifest()["styles"]
        if style.lower() not in styles:
            raise unknown("style", style, styles)
        return styles.index(style.lower())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one training command."""
        self.folder.mkdir(parents=True, exist_ok=True)
        visible = [path for path in self.folder.iterdir() if not path.name.startswith(".")]
        if visible and not (self.folder / "run.json").exists():
            raise UserError(f"{self.folder} holds other files and is not a run folder; choose another --out")
        try:
            lock = FileLock(self.folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise UserError(f"another command is training in {self.folder}") from None
        with lock:
            yield

    def prepare(self, config: Config, corpus: Corpus, outside: dict[str, str], overwrite: bool) -> bool:
        """Record what is to be trained. Returns False if exactly that has finished already.

        `outside` holds digests of the files that settings point to, such as a reward's code.
        """
        inputs = {"data": corpus.digest(), **outside}
        if (self.folder / "run.json").exists() and self.is_finished():
            changes = self._changes(config, inputs)
            if not changes:
                return False
            if not overwrite:
                raise UserError(
                    f"{self.folder} holds a finished model, and this command changes {', '.join(changes)}; "
                    "choose another --out, or add --overwrite"
                )
        write_json(self.folder / "run.json", {"format": FORMAT, "styles": corpus.styles, "inputs": inputs})
        write_text(self.folder / "config.yaml", yaml.safe_dump(config.model_dump(), sort_keys=False))
        write_text(self.folder / "corpus.json", corpus.model_dump_json())
        return True

    def _changes(self, config: Config, inputs: dict[str, str]) -> list[str]:
        # The text decides whether data is the same, wherever it now lies.
        old, new = (flatten(each.model_dump(exclude={"data"})) for each in (self.config(), config))
        old, new = old | self.manifest()["inputs"], new | inputs
        return [key for key in old | new if old.get(key, {}) != new.get(key, {})]

    def finish(self, backbone: Path, policies: list[Path], results: dict[str, Any]) -> None:
        """Copy the chosen model out of its stages, then mark the run as finished."""
        if self.model.exists():
            shutil.rmtree(self.model)
        shutil.copytree(backbone, self.model, ignore=shutil.ignore_patterns("stage.json"))
        for policy in policies:
            shutil.copy(policy, self.model)
        write_json(self.folder / "run.json", self.manifest() | results)


def policy_file(folder: Path, target: int) -> Path:
    """The weights of the policy that writes style number `target`."""
    return folder / f"to_{target}.safetensors"
