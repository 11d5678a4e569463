"""Tables of text and style, or of pairs: CSV, TSV, JSON Lines, Parquet, and data sets on the Hub."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rlstyle.config import Data
from rlstyle.errors import UserError, unknown
from rlstyle.files import decoded_lines, open_text
from rlstyle.progress import say

Row = dict[str, str]  # By lower-cased column name.
Entry = tuple[str, str]  # A file name of the data folder without ".txt", such as "dev.formal", and a line of it.
Wanted = Sequence[Sequence[str]]  # For each column, the names that it may have.

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
TEXT_COLUMNS = ("text", "sentence", "content", "review", "comment", "message", "body")
STYLE_COLUMNS = ("style", "label", "class", "category", "sentiment", "author")
OTHER_COLUMNS = ("", "id", "idx", "index", "split", "unnamed: 0", "__index_level_0__")
PARTS = {"": "train", "train": "train", "dev": "dev", "val": "dev", "valid": "dev", "validation": "dev", "test": "test"}
ROWS_TO_PEEK, ROWS_ABOVE_HEADER, MOST_LABELS = 1000, 20, 10


def table_entries(rows: Iterator[Row], data: Data, origin: str) -> Iterator[Entry]:
    first = list(islice(rows, ROWS_TO_PEEK))
    text, style, pair = _roles(first, data, origin)
    wanted, seen = {each.lower() for each in data.styles}, set[str]()
    left_out = 0
    for row in chain(first, rows):
        if (split := row.get("split", "").strip().lower()) not in PARTS:
            raise unknown("split", split, ["train", "dev", "test"])
        part, label = PARTS[split], row.get(style, "").strip().lower()
        if pair and all(row.get(column, "").strip() for column in pair):
            for own, other in (pair, pair[::-1]):
                yield f"{part}.{own}", row[own]
                yield (f"pairs.{own}", row[own]) if part == "train" else (f"{part}.{own}.ref0", row[other])
        elif pair:
            yield from ((f"train.{column}", row[column]) for column in pair if part == "train" and row.get(column))
        elif label and (label in wanted or not wanted):
            if len(seen := seen | {label}) > 2:
                raise UserError(f"{origin} has the styles {', '.join(sorted(seen))}; choose two with data.styles=[A,B]")
            yield f"{part}.{label}", row.get(text, "")
        else:
            left_out += 1
    if left_out:
        say(f"{origin}: dropped {left_out:,} rows in neither style")


def _roles(rows: list[Row], data: Data, origin: str) -> tuple[str, str, tuple[str, ...]]:
    """The text column and the style column, or else a column for each style."""
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    chosen = [each.lower() for each in data.styles]
    if chosen and set(chosen) <= set(columns):
        return "", "", tuple(chosen)
    text, style = _named(columns, _usual(data))
    for setting in filter(None, (data.text_column, data.style_column)):
        if setting.lower() not in columns:
            raise unknown("column", setting, columns)
    rest = [column for column in columns if column not in (*OTHER_COLUMNS, text, style)]
    labels = [column for column in rest if len({row.get(column) for row in rows}) <= MOST_LABELS < len(rows)]
    if not style and len(labels) == 1:
        rest.remove(style := labels[0])
    if style and not text and len(rest) == 1:
        text = rest[0]
    if text and style:
        return text, style, ()
    if not (text or style) and len(rest) == 2 and not any(len(name.split()) > 3 or name[-1] in ".!?" for name in rest):
        return "", "", tuple(rest)
    raise UserError(
        f"cannot tell which columns of {origin} to read ({', '.join(columns) or 'it has no rows'}); under a header, "
        "set data.text_column and data.style_column or, for pairs, data.styles=[A,B]"
    )


def _usual(data: Data) -> Wanted:
    settings = ((data.text_column, TEXT_COLUMNS), (data.style_column, STYLE_COLUMNS))
    return [[setting.lower()] if setting else names for setting, names in settings]


def _named(columns: list[str], wanted: Wanted) -> list[str]:
    return [next((name for name in names if name in columns), "") for names in wanted]


def file_rows(path: Path, data: Data, wanted: Wanted = ()) -> Iterator[Row]:
    """The header is the line with the `wanted` columns: by default, those of text and style."""
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        try:
            batches = pyarrow.parquet.ParquetFile(path).iter_batches(ROWS_TO_PEEK)
            yield from (_row(record) for batch in batches for record in batch.to_pylist())
        except pyarrow.ArrowInvalid as error:
            raise UserError(f"cannot read {path}: {error}") from None
        return
    with open_text(path, data.encoding) as stream:
        lines = decoded_lines(stream, str(path))
        yield from (
            _delimited(lines, path, data, wanted or _usual(data))
            if path.suffix.lower() in (".csv", ".tsv")
            else _json(lines, path)
        )


def hub_rows(name: str) -> Iterator[Row]:
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        for split, rows in datasets.load_dataset(name, streaming=True).items():
            labels = {key: kind.names for key, kind in (rows.features or {}).items() if hasattr(kind, "names")}
            for record in rows if split in PARTS else ():
                named = {key: names[record[key]] if record[key] >= 0 else None for key, names in labels.items()}
                yield _row(record | named | {"split": split})
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load the data set {name}: {str(error).splitlines()[0]}") from None


def _row(record: dict[str, Any]) -> Row:
    return {name.strip().lower(): "" if value is None else str(value) for name, value in record.items()}


def _json(lines: Iterable[str], path: Path) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield _row(json.loads(line, parse_float=str))
            except ValueError, AttributeError:
                raise UserError(f"{path}, line {number}: not a JSON object") from None


def _delimited(lines: Iterator[str], path: Path, data: Data, wanted: Wanted) -> Iterator[Row]:
    opening = list(islice(lines, ROWS_ABOVE_HEADER + 30))
    separator, skipped, header = _find_header(opening, "\t" if path.suffix.lower() == ".tsv" else ",;\t|", data, wanted)
    for number, cells in _records(chain(opening[skipped:], lines), separator, path, skipped):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(f"{path}, line {number}: {len(cells)} cells under {len(header)} columns; quotes missing?")
        if any(cell.strip() for cell in cells):
            yield dict(zip(header, cells, strict=False))


def _find_header(lines: list[str], separators: str, data: Data, wanted: Wanted) -> tuple[str, int, list[str]]:
    """The separator, the header's line and its names: the first line to name the columns, or else to fit most rows."""
    best: tuple[tuple[int, int, int], str, int, list[str]] = ((0, 0, 0), separators[0], 0, [])
    for separator in separators:
        table = [[cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator))] for line in lines]
        for number, cells in enumerate(table[:ROWS_ABOVE_HEADER], 1):
            if sum(map(bool, cells)) > 1:
                is_named = all(_named(cells, wanted)) or bool(
                    data.styles and {*map(str.lower, data.styles)} <= {*cells}
                )
                fitting = sum(len(row) == len(cells) for row in table[number:])
                best = max(best, ((is_named, 0 if is_named else fitting + 1, -number), separator, number, cells))
    return best[1:]


def _records(lines: Iterator[str], separator: str, path: Path, skipped: int) -> Iterator[tuple[int, list[str]]]:
    if separator == "\t":  # Most TSV has no quoting, and a quotation mark that opens a cell must not swallow rows.
        for number, line in enumerate(lines, skipped + 1):
            yield number, [_unquoted(cell) for cell in line.split("\t")]
        return
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from ((skipped + reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num}: {error}; are the quotes balanced?") from None


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")
    return cell[1:-1].replace('""', '"') if is_quoted else cell
