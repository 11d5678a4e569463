"""Every form of training text, as the files of a data folder."""

import math
import random
import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from rlstyle.config import Data
from rlstyle.data.scores import Scored, piles
from rlstyle.data.tables import PARTS, SUFFIXES, Entry, file_rows, hub_rows, table_entries
from rlstyle.errors import UserError
from rlstyle.files import decoded_lines, open_text
from rlstyle.progress import say
from rlstyle.text.habits import sentences
from rlstyle.text.markdown import Markdown
from rlstyle.words import too_long

PART = re.compile(r"(?:train|dev|test|pairs)\..+")
TEXT_SUFFIXES = (".txt", ".md", ".markdown")
LONGEST_SENTENCE = 2000  # Characters. Text without any full stop is cut here.


class Reservoir:
    """An even sample of a file's lines. Files of one length keep the same lines, so pairs stay pairs."""

    def __init__(self, size: float, keeps_blanks: bool) -> None:
        self.size, self.keeps_blanks = size, keeps_blanks
        self.lines: list[str] = []
        self.seen = self._blanks = 0
        self._chance = random.Random(0)

    def add(self, line: str) -> None:
        if not line:
            self._blanks += self.keeps_blanks  # They count only once a line follows.
            return
        for each in chain(repeat("", self._blanks), [line]):
            self.seen += 1
            place = self.seen - 1 if self.seen <= self.size else self._chance.randrange(self.seen)
            if place < self.size:
                self.lines[place : place + 1] = [each]
        self._blanks = 0


def read_files(data: Data, scores: dict[str, Scored]) -> tuple[str, dict[str, Reservoir]]:
    """Where the text is from, and its lines by file name without ".txt". Large training files are sampled."""
    origin, entries = _entries(data, scores)
    files: dict[str, Reservoir] = {}
    for name, line in chain(entries, _unlabelled(data)):
        if name not in files:
            size = math.inf if name.startswith(("dev.", "test.")) else data.max_sentences
            files[name] = Reservoir(size, name != "lm" and (data.aligned or not name.startswith("train.")))
        files[name].add(" ".join(line.split()))
    for name, file in files.items():
        if file.seen > file.size:
            say(f"{name.removeprefix('train.')}: sampled {file.size:,} of {file.seen:,} lines (data.max_sentences)")
    return origin, files


def _entries(data: Data, scores: dict[str, Scored]) -> tuple[str, Iterable[Entry]]:
    if data.folder is not None:
        return data.folder, _folder(Path(data.folder), data)
    if data.files:
        return " and ".join(data.files), _paths(list(map(Path, data.files)), data)
    if data.hub:
        return data.hub, _shortened(table_entries(hub_rows(data.hub), data, data.hub), data)
    if data.urls:
        return "data.urls", ((name, line) for name, urls in data.urls.items() for line in _download(urls))
    if data.scores:
        return data.scores, piles(scores)
    raise UserError("no data: give --data, or a recipe that names some")


def _unlabelled(data: Data) -> Iterator[Entry]:
    if data.unlabelled:
        inside = Path(data.folder or "", data.unlabelled)
        yield from (("lm", text) for text in _texts(inside if inside.exists() else Path(data.unlabelled), data))


def _folder(folder: Path, data: Data) -> Iterator[Entry]:
    if not folder.is_dir():
        raise UserError(f"no data folder at {folder}")
    paths = [path for path in sorted(folder.iterdir()) if not path.name.lower().startswith((".", "readme", "licen"))]
    paths = [path for path in paths if path.name != Path(data.unlabelled or "").name]
    if parts := [path for path in paths if path.suffix.lower() == ".txt" and PART.fullmatch(path.stem.lower())]:
        for path in parts:
            is_document = data.documents and path.stem.lower().startswith("train.")
            lines = _texts(path, data) if is_document else _lines(path, data)
            yield from ((path.stem.lower(), line) for line in chain(lines, [""]))  # Even an empty file is heard of.
        return
    tables = [path for path in paths if path.suffix.lower() in SUFFIXES]
    styles = [path for path in paths if path.suffix.lower() in TEXT_SUFFIXES] or list(filter(Path.is_dir, paths))
    if len(styles) == 2 or tables:
        yield from _paths(tables or styles, data)


def _paths(paths: list[Path], data: Data) -> Iterator[Entry]:
    for path in paths:
        if path.suffix.lower() in SUFFIXES:
            split = {"split": path.stem} if path.stem.lower() in PARTS else {}
            entries = table_entries((split | row for row in file_rows(path, data)), data, str(path))
        elif len(paths) == 2:
            name = "train." + (path.name if path.is_dir() else path.stem).lower().removeprefix("train.")
            entries = ((name, text) for text in chain(_texts(path, data), [""]))
        else:
            raise UserError(f"no data folder at {path}; give a folder, a table, or --data for each of two styles")
        yield from _shortened(entries, data)


def _texts(path: Path, data: Data) -> Iterator[str]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.suffix.lower() in TEXT_SUFFIXES and not file.name.startswith("."):
                yield from _sentences(_lines(file, data))
    elif data.documents or path.suffix.lower() in (".md", ".markdown"):
        yield from _sentences(_lines(path, data))
    else:
        yield from _lines(path, data)


def _lines(path: Path, data: Data) -> Iterator[str]:
    with open_text(path, data.encoding) as stream:
        yield from decoded_lines(stream, str(path))


def _sentences(lines: Iterable[str]) -> Iterator[str]:
    """A document's, without its code, headings and tables. Wrapped lines are joined."""
    markdown, rest = Markdown(), ""
    for line in lines:
        prose = [each for each in markdown.prose(line) if not each.is_label]
        if not prose or prose[0].opens_block or len(rest) > LONGEST_SENTENCE:
            yield rest
            rest = ""
        for each in prose:
            *whole, rest = sentences(f"{rest} {line[each.start : each.end]}") or [""]
            yield from whole
    yield rest


def _shortened(entries: Iterator[Entry], data: Data) -> Iterator[Entry]:
    """A training text that is too long, such as a whole review, becomes its sentences."""
    for name, text in entries:
        is_split = name.startswith("train.") and not data.aligned
        is_split &= data.documents or (len(text) > data.max_words and too_long(text, data.max_words))
        yield from ((name, each) for each in (sentences(text) if is_split else [text]))


def _download(urls: list[str]) -> list[str]:
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.disable_progress_bars()
    try:
        # Published corpora hold the odd stray byte, which their users cannot mend.
        with TemporaryDirectory() as scratch:
            rows = datasets.Dataset.from_text(
                urls, cache_dir=scratch, keep_in_memory=True, encoding="utf-8-sig", encoding_errors="replace"
            )
    except OSError as error:
        raise UserError(f"cannot download {', '.join(urls)}: {str(error).splitlines()[0]}") from None
    return list(rows["text"])
