"""Reading text, and writing files that are either whole or absent."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from shutil import copymode
from typing import Any, TextIO

from rlstyle.errors import UserError


def read_text(path: Path, encoding: str | None = None) -> str:
    """With an `encoding`, exactly as it is stored: line ends and a byte order mark stay."""
    try:
        return path.read_bytes().decode(encoding) if encoding else path.read_text(encoding="utf-8-sig")
    except LookupError:
        raise UserError(f"unknown encoding {encoding!r}") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not {(encoding or 'utf-8').upper()} text") from None


def open_text(file: Path | int, encoding: str, newline: str | None = None) -> TextIO:
    """A path or a descriptor, to be read by `decoded_lines`."""
    try:
        return open(file, encoding=encoding, errors="surrogateescape", newline=newline, closefd=isinstance(file, Path))
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    except LookupError:
        raise UserError(f"unknown encoding {encoding!r}") from None


def decoded_lines(stream: TextIO, name: str, limit: int = 1_000_000) -> Iterator[str]:
    """Its lines, without their ends or a byte order mark."""
    number = 1
    try:
        while line := stream.readline(limit + 3):
            line = line.rstrip("\r\n").removeprefix("\ufeff")
            if len(line) > limit:
                raise UserError(f"{name}: line {number} is over the limit of {limit:,} characters")
            if re.search("[\udc80-\udcff]", line):
                raise UnicodeError
            yield line
            number += 1
    except UnicodeError:
        raise UserError(f"{name}, line {number}: not {stream.encoding.upper()} text; name its encoding") from None


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def read_json(path: Path) -> Any:
    return json.loads(read_text(path))


def read_records(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in read_lines(path)]


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    scratch = path.with_name(f".{path.name}.partial")
    try:
        scratch.touch()
        if path.exists():
            copymode(path, scratch)
        scratch.write_bytes(content)
        flush(scratch)
    except OSError as error:
        scratch.unlink(missing_ok=True)
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    scratch.replace(path)


def flush(path: Path) -> None:
    """Make a file, or all of a folder's, outlast a power cut."""
    for file in filter(Path.is_file, (path, *path.rglob("*"))):
        with file.open("rb") as written:
            os.fsync(written.fileno())


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def digest_files(paths: Iterable[Path]) -> str:
    hashes = []
    for path in sorted(paths):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)
