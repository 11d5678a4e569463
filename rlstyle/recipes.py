"""From a recipe and KEY=VALUE overrides to a checked `Config`."""

from collections.abc import Sequence
from copy import deepcopy
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from rlstyle.config import Config, Section
from rlstyle.errors import UserError, unknown
from rlstyle.files import read_text

SHIPPED = Path(str(files("configs")))
SOURCES = ("data.folder", "data.files", "data.hub", "data.urls", "data.scores", "data.corpora")

Overrides = Sequence[tuple[str, Any]]  # Dotted keys and their values; later ones win.


def shipped(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def find(name: str, folder: Path, kind: str) -> Path:
    """The file shipped in `folder` under that name, or else the path."""
    if name in shipped(folder):
        return folder / f"{name}.yaml"
    if Path(name).suffix or Path(name).is_file():
        return Path(name)
    raise unknown(kind, name, shipped(folder))


def read_mapping(path: Path) -> dict[str, Any]:
    written = _parse(read_text(path), str(path)) or {}
    if not isinstance(written, dict):
        raise UserError(f"{path} must be a mapping of settings")
    return {str(key): value for key, value in written.items()}


def parse_overrides(words: Sequence[str]) -> list[tuple[str, Any]]:
    for word in words:
        if "=" not in word:
            raise UserError(f"expected KEY=VALUE, got {word!r}")
    return [(key, _parse(value, key)) for key, _, value in (word.partition("=") for word in words)]


def load_config(recipe: str | None, overrides: Overrides = (), data: Sequence[str] = ()) -> Config:
    """`recipe` is a shipped name or a YAML path, whose data paths are relative to it. `data` is from `--data`."""
    tree: dict[str, Any] = {}
    if recipe is None and not data and not any(key.startswith(SOURCES) for key in flatten(dict(overrides))):
        recipe = "demo"
    if recipe is not None:
        path = find(recipe, SHIPPED, "recipe")
        for key, value in read_mapping(path).items():
            _assign(tree, key, value)
        if folder := flatten(tree).get("data.folder"):
            _assign(tree, "data.folder", str((path.parent / str(folder)).resolve()))
        if isinstance(paths := flatten(tree).get("data.files"), list):
            _assign(tree, "data.files", [str((path.parent / str(each)).resolve()) for each in paths])
        if (scores := flatten(tree).get("data.scores")) and (path.parent / str(scores)).is_file():
            _assign(tree, "data.scores", str((path.parent / str(scores)).resolve()))
    if data:
        _assign(tree, "data", {"folder": None, "files": [], "hub": None} | _source(data))
    return configured(tree, overrides)


def _source(data: Sequence[str]) -> dict[str, Any]:
    if data[0].startswith("hf://"):
        return {"hub": data[0].removeprefix("hf://").removeprefix("datasets/")}
    paths = [str(Path(each).resolve()) for each in data]
    return {"folder": paths[0]} if len(paths) == 1 and Path(paths[0]).is_dir() else {"files": paths}


def configured(tree: dict[str, Any], overrides: Overrides) -> Config:
    for key, value in overrides:
        _assign(tree, key, value)
    return validated(Config, tree)


def validated[S: Section](kind: type[S], tree: dict[str, Any]) -> S:
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            key = next(iter(flatten({key: fault["input"]})))
            known = flatten(kind().model_dump())
            if fault["loc"][0] in known and len(fault["loc"]) > 1:  # Under a name of the user's own, as in `actors`.
                raise UserError(f"unknown key {key!r}") from None
            raise unknown("key", key, known) from None
        raise UserError(f"{key or 'settings'}: {fault['msg'].removeprefix('Value error, ')}") from None


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The tree's leaves under their dotted keys."""
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        is_branch = isinstance(value, dict) and value
        leaves |= flatten(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value}
    return leaves


def _parse(text: str, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _assign(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    value = deepcopy(value)  # Later keys may write into it.
    tree[last] = tree[last] | value if isinstance(value, dict) and isinstance(tree.get(last), dict) else value
