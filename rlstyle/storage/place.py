"""A file or folder in shared storage. Code works on local paths, and says when to pull and push them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from rlstyle.errors import UserError


@dataclass(frozen=True)
class Place:
    """On a file system, where the local path is the stored one."""

    location: str

    def __str__(self) -> str:
        return self.location

    def __truediv__(self, name: str) -> Self:
        return replace(self, location=f"{self.location}/{name}")

    @property
    def parent(self) -> Self:
        return replace(self, location=self.location.rpartition("/")[0])

    @property
    def local(self) -> Path:
        return Path(self.location)

    def is_file(self) -> bool:
        return self.local.is_file()

    def names(self) -> list[str]:
        """What lies directly in this folder."""
        return [path.name for path in self.local.iterdir()] if self.local.exists() else []

    def pull(self) -> Path:
        """The local path, brought up to date."""
        return self.local

    def push(self, last: str = "") -> None:
        """Store what is at the local path. In a folder, the file named `last` appears after all others."""

    def remove(self) -> None:
        """Delete this folder, if it is there."""
        if self.local.exists():
            shutil.rmtree(self.local)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.local.parent.mkdir(parents=True, exist_ok=True)
        yield self.local
        self.push()

    @contextmanager
    def locked(self, refusal: str | None = None) -> Iterator[None]:
        """Hold this file as a lock that ends with its holder. If it is taken, fail with `refusal`, or else wait."""
        try:
            lock = FileLock(self.local).acquire(blocking=refusal is None)
        except Timeout:
            raise UserError(refusal) from None
        with lock:
            yield
