"""Loading from the Hub or a folder."""

from typing import Any

from transformers.utils import logging

from rlstyle.errors import UserError


def load_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, which never runs a checkpoint's code and fails in one line."""
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load {name}: {str(error).strip().splitlines()[0]}") from error
