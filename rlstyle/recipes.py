"""From a recipe and KEY=VALUE overrides to a checked `Config`."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from rlstyle.config import Config
from rlstyle.errors import UserError, unknown
from rlstyle.files import read_text

SHIPPED = Path(str(files("configs")))


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_config(recipe: str | None, overrides: Sequence[str] = (), data: Path | None = None) -> Config:
    """`recipe` is a shipped name or a YAML path, in which `data.folder` is relative to the file."""
    tree: dict[str, Any] = {}
    if recipe is not None:
        path = _find(recipe)
        written = _parse(read_text(path), str(path)) or {}
        if not isinstance(written, dict):
            raise UserError(f"{path} must be a mapping of settings")
        for key, value in written.items():
            _assign(tree, str(key), value)
        if folder := flatten(tree).get("data.folder"):
            _assign(tree, "data.folder", str((path.parent / str(folder)).resolve()))
    if data is not None:
        _assign(tree, "data.folder", str(data.resolve()))
    return override(tree, overrides)


def override(tree: dict[str, Any], overrides: Sequence[str]) -> Config:
    for assignment in overrides:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"expected KEY=VALUE, got {assignment!r}")
        _assign(tree, key, _parse(value, key))
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            key = next(iter(flatten({key: fault["input"]})))
            raise unknown("key", key, flatten(Config().model_dump())) from None
        raise UserError(f"{key or 'settings'}: {fault['msg'].removeprefix('Value error, ')}") from None


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The tree's leaves under their dotted keys."""
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        is_branch = isinstance(value, dict) and value
        leaves |= flatten(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value}
    return leaves


def _find(recipe: str) -> Path:
    if recipe in shipped_recipes():
        return SHIPPED / f"{recipe}.yaml"
    if Path(recipe).suffix or Path(recipe).is_file():
        return Path(recipe)
    raise unknown("recipe", recipe, shipped_recipes())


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
    tree[last] = tree[last] | value if isinstance(value, dict) and isinstance(tree.get(last), dict) else value
