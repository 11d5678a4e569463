"""The two tasks that collect graded sentences: paraphrasing each pair, and rating each group of 22."""

import csv
import io
import re
from itertools import groupby, product
from pathlib import Path
from random import Random

from rlstyle.config import Data
from rlstyle.data.tables import OTHER_COLUMNS, Row, file_rows
from rlstyle.errors import UserError
from rlstyle.files import write_text

WRITERS = 5
DEGREES = ("a little more", "much more")
COLUMNS = ("group", "style", "sentence", "writer", "make it", "paraphrase")
FORMULA = r"(?='*[\s=+@-])"


def write_sheets(source: Path, folder: Path, encoding: str) -> list[Path]:
    """From pairs, or from a filled-in paraphrase sheet, whose answers then complete the rating sheet."""
    rows = [{k: unescaped(v.strip()) for k, v in row.items()} for row in file_rows(source, Data(encoding=encoding))]
    is_filled_in = bool(rows) and set(COLUMNS[:-1]) <= rows[0].keys()
    tasks = [{name: row.get(name, "") for name in COLUMNS} for row in rows] if is_filled_in else _tasks(rows, source)
    sheets = {folder / "paraphrase.csv": tasks, folder / "rating.csv": _ratings(tasks)}
    for path in filter(Path.exists, sheets):
        raise UserError(f"{path} exists already; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, sheet in sheets.items():
        text = io.StringIO()
        csv.writer(text).writerows(map(escaped, cells) for cells in [sheet[0], *(row.values() for row in sheet)])
        write_text(path, "\ufeff" + text.getvalue())  # Without the mark, Excel misreads UTF-8.
    return list(sheets)


def escaped(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would take for a formula."""
    return re.sub(f"^{FORMULA}", "'", cell)


def unescaped(cell: str) -> str:
    return re.sub(f"^'{FORMULA}", "", cell)


def _tasks(pairs: list[Row], source: Path) -> list[Row]:
    styles = [name for name in (pairs[0] if pairs else ()) if name not in OTHER_COLUMNS]
    if len(styles) != 2 or not all(pair.get(style) for pair in pairs for style in styles):
        raise UserError(f"{source} must have a column for each of two styles, and both sentences in every row")
    return [
        dict(zip(COLUMNS, (f"g{number}", own, pair[own], str(writer + 1), f"{degree} {other}", ""), strict=True))
        for number, pair in enumerate(pairs, 1)
        for (own, other), writer, degree in product((styles, styles[::-1]), range(WRITERS), DEGREES)
    ]


def _ratings(tasks: list[Row]) -> list[Row]:
    styles = sorted({task["style"] for task in tasks})
    blanks = {"worker": "", "score": "", "scale": f"1 very {styles[-1]}, 4 neutral, 7 very {styles[0]}"}
    rows = []
    for group, members in groupby(sorted(tasks, key=lambda task: task["group"]), lambda task: task["group"]):
        own = list(members)
        texts = [*{task["style"]: task["sentence"] for task in own}.values(), *(task["paraphrase"] for task in own)]
        Random(group).shuffle(texts)  # So that a sentence's place does not tell its degree.
        rows += [{"group": group, "item": f"{group}-{n}", "text": text, **blanks} for n, text in enumerate(texts, 1)]
    return rows
