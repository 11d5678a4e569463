"""A user's own reward function, called as TRL calls one."""

import asyncio
import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, chdir, nullcontext
from pathlib import Path
from typing import Any

from rlstyle.errors import UserError
from rlstyle.files import digest_files
from rlstyle.rewards.panel import Rollouts


def _inside(folder: Path) -> AbstractContextManager[None]:
    """Users' code runs in their working folder, on the nodes that have it."""
    return chdir(folder) if folder.is_dir() else nullcontext()


def import_function(path: str, folder: Path) -> Callable[..., Any]:
    """Resolve `package.module:function`, looking in `folder` too."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        with _inside(folder):
            function = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(f"cannot import the reward {path}: {error}") from None
    if not callable(function):
        raise UserError(f"the reward {path} is not a function; write it as module:function")
    return function


def code_digest(path: str, folder: Path) -> str:
    """A digest of the function's module, so that editing a reward invalidates what it trained."""
    file = getattr(inspect.getmodule(import_function(path, folder)), "__file__", None)
    return digest_files([Path(file)] if file else [])


class CustomReward:
    def __init__(self, path: str, folder: Path, styles: Sequence[str]) -> None:
        self.path, self.folder, self.styles = path, folder, styles
        self.function = import_function(path, folder)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        with _inside(self.folder):
            return self._score(rollouts)

    def _score(self, rollouts: Rollouts) -> list[float]:
        count = len(rollouts.outputs)
        try:
            scores = self.function(
                prompts=rollouts.sources,
                completions=rollouts.outputs,
                completion_ids=rollouts.output_ids,
                source_style=[self.styles[1 - rollouts.target]] * count,
                target_style=[self.styles[rollouts.target]] * count,
            )
            if inspect.iscoroutine(scores):
                scores = asyncio.run(scores)
            return [0.0 if score is None else float(score) for score in scores]
        except Exception as error:
            raise UserError(f"the reward {self.path} failed: {error!r}") from error
