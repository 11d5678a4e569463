"""Places in S3. Each process keeps its own copy of what it reads and writes, in a temporary folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from rlstyle.errors import UserError
from rlstyle.storage.lease import Lease
from rlstyle.storage.place import Place

_pulled: dict[Path, str] = {}  # The ETag of each local copy.
_leases: list[Lease] = []


@cache
def _client() -> Any:
    return boto3.client("s3")


@cache
def _copies() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="rlstyle-")


class S3Place(Place):
    @property
    def local(self) -> Path:
        return self._copy_of(self._key)

    def is_file(self) -> bool:
        return self._key in self._objects()

    def names(self) -> list[str]:
        return sorted({key.removeprefix(self._key).lstrip("/").partition("/")[0] for key in self._objects()})

    def pull(self) -> Path:
        for key, etag in self._objects().items():
            path = self._copy_of(key)
            if _pulled.get(path) != etag or not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with self._asking() as s3:
                    s3.download_file(self._bucket, key, str(path))
                _pulled[path] = etag
        return self.local

    def push(self, last: str = "") -> None:
        files = [path for path in (self.local, *self.local.rglob("*")) if path.is_file()]
        with self._changing() as s3:
            for path in sorted(files, key=lambda path: path.name == last):
                s3.upload_file(str(path), self._bucket, path.relative_to(self._copy_of("")).as_posix())

    def remove(self) -> None:
        super().remove()
        with self._changing() as s3:
            for key in self._objects():
                s3.delete_object(Bucket=self._bucket, Key=key)

    @contextmanager
    def locked(self, refusal: str | None = None) -> Iterator[None]:
        with self._asking() as s3, Lease(s3, self._bucket, self._key).held(refusal) as lease:
            _leases.append(lease)
            try:
                yield
            finally:
                _leases.remove(lease)

    @property
    def _bucket(self) -> str:
        return self.location.split("/")[2]

    @property
    def _key(self) -> str:
        return "/".join(self.location.split("/")[3:])

    def _copy_of(self, key: str) -> Path:
        if any(part in ("..", ".") for part in key.split("/")):
            raise UserError(f"{self}: the key {key!r} cannot be a path")
        return Path(_copies().name, self._bucket, *key.split("/"))

    def _objects(self) -> dict[str, str]:
        """The key and ETag of this file, or of each one in this folder."""
        with self._asking() as s3:
            pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._key)
            found = {each["Key"]: each["ETag"] for each in pages.search("Contents") if each}
        inside = f"{self._key}/".lstrip("/")
        return {key: etag for key, etag in found.items() if f"{key}/".startswith(inside) and not key.endswith("/")}

    @contextmanager
    def _changing(self) -> Iterator[Any]:
        with self._asking() as s3:
            for lease in _leases:  # A process that slept through its lease must not write over the next holder.
                lease.renew()
            yield s3

    @contextmanager
    def _asking(self) -> Iterator[Any]:
        try:
            yield _client()
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise UserError(f"{self}: {error}") from None
