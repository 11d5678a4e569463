"""Sentences that people have scored on a scale: a table, or what `rlstyle ratings --json` prints."""

import math
from collections.abc import Iterable
from pathlib import Path
from random import Random

from rlstyle.config import Data
from rlstyle.data.tables import PARTS, SUFFIXES, TEXT_COLUMNS, Row, file_rows
from rlstyle.errors import UserError, unknown
from rlstyle.files import read_json
from rlstyle.words import too_long

Scored = list[tuple[str, float]]

SCORE_COLUMNS = ("score", "mean_score", "rating", "level")
MIN_SCORED = 50
LONG_WORDS = 256  # The grader reads more than a policy is trained on.


def read_scores(data: Data) -> dict[str, Scored]:
    """By part: train, dev and test. Without dev rows, a tenth of train is set aside."""
    name = Path(data.scores or "")
    path = Path(data.folder, name) if data.folder and Path(data.folder, name).exists() else name
    parts: dict[str, Scored] = {"train": [], "dev": [], "test": []}
    for row in _rows(path, data):
        text, score = (next((row[n] for n in names if n in row), None) for names in (TEXT_COLUMNS, SCORE_COLUMNS))
        if text is None or score is None:
            raise UserError(f"{path} needs the columns text and score, but has {', '.join(row)}")
        if (split := row.get("split", "").strip().lower()) not in PARTS:
            raise unknown("split", split, list(parts))
        if text.strip() and score.strip() and not too_long(text, LONG_WORDS):
            parts[PARTS[split]].append((" ".join(text.split()), _number(score, path)))
    if len(parts["train"]) < MIN_SCORED or len({score for _, score in parts["train"]}) < 2:
        raise UserError(f"{path} needs {MIN_SCORED} scored training sentences, and not all with one score")
    Random(0).shuffle(train := parts["train"])
    cut = 0 if parts["dev"] else len(train) // 10
    return parts | {"train": train[cut:][: data.max_sentences], "dev": parts["dev"] or train[:cut]}


def piles(scores: dict[str, Scored]) -> Iterable[tuple[str, str]]:
    """The bottom and top thirds as the styles "low" and "high": a data folder's file names, each with a line."""
    ranked = sorted(score for _, score in scores["train"])
    low, high = ranked[len(ranked) // 3], ranked[-1 - len(ranked) // 3]
    for part, rows in scores.items():
        for text, score in rows:
            if (score <= low) != (score >= high):
                yield f"{part}.{'low' if score <= low else 'high'}", text


def _rows(path: Path, data: Data) -> Iterable[Row]:
    if path.suffix.lower() in SUFFIXES:
        return file_rows(path, data, [TEXT_COLUMNS, SCORE_COLUMNS])
    try:
        return [{key: str(value) for key, value in item.items()} for item in read_json(path)["items"].values()]
    except ValueError, TypeError, KeyError, AttributeError:
        raise UserError(f"{path} is neither a table nor the output of `rlstyle ratings --json`") from None


def _number(cell: str, path: Path) -> float:
    try:
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise UserError(f"{path}: the score {cell!r} is not a number")
