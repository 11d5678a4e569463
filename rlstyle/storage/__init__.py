"""Where runs are kept: a folder that every node sees, or S3."""

from pathlib import Path

from rlstyle.errors import UserError
from rlstyle.storage.place import Place


def place_at(location: str | Path) -> Place:
    scheme, is_uri, rest = str(location).partition("://")
    if not is_uri:
        return Place(str(Path(location).resolve()))
    if scheme != "s3" or not rest.strip("/"):
        raise UserError(f"{location} is neither a folder nor an s3://bucket/folder address")
    from rlstyle.storage.s3 import S3Place

    return S3Place(str(location).rstrip("/"))


def pulled[T](value: T | Place) -> T | Path:
    """A place as a local path, and anything else as it is."""
    return value.pull() if isinstance(value, Place) else value
