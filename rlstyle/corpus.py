"""Two styles of text, split and cleaned."""

import random
import re
from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from rlstyle.config import Data
from rlstyle.data.scores import Scored, read_scores
from rlstyle.data.sources import Reservoir, read_files
from rlstyle.errors import UserError
from rlstyle.files import digest
from rlstyle.progress import say
from rlstyle.words import fingerprint, too_long

MIN_SENTENCES = 20
MAX_CARVED_DEV = 200


class Split(BaseModel):
    """One style's held-out lines, blanks included, each with its rewrites into the other style."""

    lines: list[str] = []
    references: list[list[str]] = []

    def filled(self) -> list[int]:
        return [index for index, line in enumerate(self.lines) if line]

    def texts(self) -> list[str]:
        return list(filter(None, self.lines))

    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.texts()))


class Corpus(BaseModel):
    """Every list of two is indexed like `styles`."""

    styles: list[str]
    train: list[list[str]]
    dev: list[Split]
    test: list[Split]
    pairs: list[tuple[str, str]] = []
    scores: dict[str, Scored] = {}  # By part.
    unlabelled: list[str] = []
    others: list[Corpus] = []  # Further pairs of styles, for the same model.
    unseen: list[Corpus] = []  # Held-out text in styles that it never learns.

    @property
    def corpora(self) -> list[Corpus]:
        return [self, *self.others]

    @property
    def all_styles(self) -> list[str]:
        return [style for corpus in self.corpora for style in corpus.styles]

    def digest(self) -> str:
        """Of all but the unlabelled text and the other corpora, which few stages read."""
        return digest(self.model_dump(exclude={"unlabelled", "others", "unseen", *["scores"] * (not self.scores)}))

    def texts(self) -> list[str]:
        return [*self.train[0], *self.train[1], *(text for pair in self.pairs for text in pair)]


def load_corpus(data: Data) -> Corpus:
    def named(name: str) -> Corpus:
        return _load(data.model_copy(update={"folder": str(Path(data.folder or "", name))}))

    corpus, *others = map(named, data.corpora) if data.corpora else [_load(data)]
    corpus.others = others
    corpus.unseen = [named(name).model_copy(update={"train": [[], []], "pairs": []}) for name in data.unseen]
    if shared := [style for style, count in Counter(corpus.all_styles).items() if count > 1]:
        raise UserError(f"two of data.corpora have a style called {shared[0]!r}; rename one")
    return corpus


def _load(data: Data) -> Corpus:
    scores = read_scores(data) if data.scores else {}
    origin, files = read_files(data, scores)
    styles = sorted(name.removeprefix("train.") for name in files if name.startswith("train."))
    if len(styles) != 2:
        raise UserError(f"{origin} must hold training text for exactly two styles; found {', '.join(styles) or 'none'}")
    for name in files:
        if (named := re.fullmatch(r"(?:dev|test|pairs)\.(.+?)(?:\.ref\d+)?", name)) and named[1] not in styles:
            raise UserError(f"{name}.txt in {origin} names neither style ({', '.join(styles)})")

    dev, test = ([_split(files, part, style) for style in styles] for part in ("dev", "test"))
    pairs = _aligned(files, "pairs", styles) + (_aligned(files, "train", styles) if data.aligned else [])
    if data.aligned:
        for part, splits in (("dev", dev), ("test", test)):
            rows = _aligned(files, part, styles)
            for style, split in enumerate(splits):
                if not any(split.references):
                    split.references = [[row[1 - style]] if row[1 - style] else [] for row in rows][: len(split.lines)]

    train = [files[f"train.{style}"].lines for style in styles]
    corpus = Corpus(styles=styles, train=train, dev=dev, test=test, scores=scores, unlabelled=_lines(files, "lm"))
    _clean(corpus, pairs, data.max_words)
    return corpus


def _split(files: dict[str, Reservoir], part: str, style: str) -> Split:
    name = f"{part}.{style}"
    lines = _lines(files, name)
    streams = [other for other in files if re.fullmatch(rf"{re.escape(name)}\.ref\d+", other)]
    for stream in streams:
        _check_lengths(files, name, stream)
    return Split(lines=lines, references=[[r for s in streams if (r := files[s].lines[i])] for i in range(len(lines))])


def _aligned(files: dict[str, Reservoir], part: str, styles: list[str]) -> list[tuple[str, str]]:
    first, second = (f"{part}.{style}" for style in styles)
    _check_lengths(files, first, second)
    return list(zip(_lines(files, first), _lines(files, second), strict=True))


def _lines(files: dict[str, Reservoir], name: str) -> list[str]:
    return files[name].lines if name in files else []


def _check_lengths(files: dict[str, Reservoir], first: str, second: str) -> None:
    counts = [files[name].seen if name in files else 0 for name in (first, second)]
    if counts[0] != counts[1]:
        raise UserError(f"{first}.txt and {second}.txt must match line for line, but have {counts[0]} and {counts[1]}")


def _clean(corpus: Corpus, pairs: list[tuple[str, str]], max_words: int) -> None:
    """Drop what must not be trained on, and set dev sentences aside where there are none."""

    set_aside: set[str] = set()
    for style, lines in enumerate(corpus.train):
        if all(too_long(line, max_words) for line in corpus.dev[style].lines if line):
            usable = sorted({line for line in lines if line and not too_long(line, max_words)})
            carved = random.Random(0).sample(usable, min(MAX_CARVED_DEV, len(usable) // 10))
            corpus.dev[style] = Split(lines=carved, references=[[] for _ in carved])
            set_aside.update(carved)
    splits = corpus.dev + corpus.test
    held_out = {fingerprint(t) for split in splits for texts in (split.lines, *split.references) for t in texts}
    ambiguous = set(corpus.train[0]) & set(corpus.train[1])

    def fault(line: str) -> str | None:
        if too_long(line, max_words):
            return f"over {max_words} words (data.max_words)"
        if line in set_aside:
            return "set aside for dev"
        return "also in dev or test" if fingerprint(line) in held_out else None

    for style, name in enumerate(corpus.styles):
        lines = [line for line in corpus.train[style] if line]
        faults = {line: fault(line) or ("in both styles" if line in ambiguous else None) for line in lines}
        corpus.train[style] = kept = [line for line, reason in faults.items() if not reason]
        dropped = Counter(filter(None, faults.values())) + Counter(repeated=len(lines) - len(faults))
        report = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "none"
        if len(kept) < MIN_SENTENCES:
            raise UserError(
                f"style {name!r} has {len(kept)} usable sentences, and needs {MIN_SENTENCES} (dropped: {report})"
            )
        say(f"{name}: {len(kept):,} training sentences; dropped {report}")
    corpus.pairs = [pair for pair in pairs if all(line and not fault(line) for line in pair)]
    if corpus.unlabelled:
        corpus.unlabelled = [line for line in dict.fromkeys(corpus.unlabelled) if not fault(line)]
        say(f"{len(corpus.unlabelled):,} unlabelled sentences")
    if scores := corpus.scores:
        held_out |= {fingerprint(text) for text, _ in scores["dev"] + scores["test"]}
        scores["train"] = [(text, score) for text, score in scores["train"] if fingerprint(text) not in held_out]
        say(f"{len(scores['train']):,} scored training sentences")
    if pairs:
        say(f"{len(corpus.pairs):,} parallel pairs; dropped {len(pairs) - len(corpus.pairs):,}")
