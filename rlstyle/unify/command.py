"""`rlstyle unify`: reading the files, and showing or storing what was found."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from difflib import unified_diff
from pathlib import Path

from rlstyle.errors import UserError
from rlstyle.files import read_text, write_bytes
from rlstyle.progress import say
from rlstyle.run import Run

COLOURS = {"-": "\x1b[31m", "+": "\x1b[32m", "@": "\x1b[36m"}


def unify_files(run: Run, files: list[Path], arguments: Namespace) -> bool:
    """Returns whether anything was flagged."""
    texts = {file: read_text(file, arguments.encoding) for file in files}  # A faulty file stops it before any changes.
    from rlstyle.rewriter import Rewriter

    rewriter, is_flagged = Rewriter(run), False
    for file, text in texts.items():
        try:
            result = rewriter.unify(text, check=arguments.check, protect=arguments.protect)
        except UserError as error:
            raise UserError(f"{file}: {error}") from None
        is_flagged |= bool(result.findings)
        outcome = f"mostly {result.majority}; {len(result.findings)} flagged"
        outcome += f", {sum(bool(each.rewrite) for each in result.findings)} rewritten" * (not arguments.check)
        say(f"{file}: {outcome if result.majority else 'no style has a clear majority, so nothing is flagged'}")

        if arguments.in_place and result.text != text:
            _replace(file, result.text, arguments.encoding)
        if arguments.json:
            rows = ({"file": str(file), **asdict(each)} for each in result.findings)
            _print("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
        elif arguments.check:
            _print("".join(f"{file}:{each.line}: {each.text}\n" for each in result.findings))
        elif arguments.diff:
            _print(_diff(str(file), text, result.text))
        elif not arguments.in_place:
            _print(result.text)
    return is_flagged


def _replace(file: Path, text: str, encoding: str) -> None:
    try:
        write_bytes(file.resolve(), text.encode(encoding))
    except UnicodeError:
        raise UserError(f"{file} is unchanged, because a rewrite has a character that {encoding} lacks") from None


def _diff(name: str, old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") for text in (old, new))
    lines = unified_diff(before, after, fromfile=name, tofile=name, lineterm="")
    colours = COLOURS if sys.stdout.isatty() else {}
    return "".join(f"{colours[line[0]]}{line}\x1b[0m\n" if line[0] in colours else f"{line}\n" for line in lines)


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()
