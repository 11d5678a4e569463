"""Which parts of a line are prose. Plain text is Markdown without any markup."""

import re
from dataclasses import dataclass

FENCE = re.compile(r"[\s>]*(?:[-*+]\s+)?(`{3,}(?!.*`)|~{3,})")
LIST_MARK = r"(?:[-*+•]|\d{1,9}[.)])\s+(?:\[[ xX]\]\s+)?"
OPENING = re.compile(rf"[\s>]*(?P<item>(?:{LIST_MARK})+)?(?P<heading>#{{1,6}}\s+)?(?:\[\^[^\]\s]+\]:\s+)?")
LINK_DEFINITION = re.compile(r" {0,3}\[[^\]^][^\]]*\]:\s+\S+(?:\s+[\"'(].*)?\s*$")
FRONT_MATTER = re.compile(r"[\w-]+:(?:\s|$)")
CELL = re.compile(r"(?:\\.|[^|\\])+")
SENTENCE = re.compile(r"[^=;{}\[\]<>_]*[.!?…。！？][\"'’”)]?\s*")
RAW_HTML = {"<!--": "-->", "<pre": "</pre>", "<script": "</script>", "<style": "</style>", "$$": "$$"}


@dataclass(frozen=True)
class Prose:
    start: int
    end: int
    is_label: bool = False  # A heading or a table's cell, which wants no full stop.
    opens_block: bool = False


class Markdown:
    """Reads a document a line at a time, so that it can be streamed."""

    def __init__(self) -> None:
        self.closing: re.Pattern[str] | None = None  # What ends the block of code that is open.
        self.number, self.previous = 0, ""
        self.in_list = self.in_indented_code = False

    def prose(self, line: str) -> list[Prose]:
        found = [] if self._is_code(line) else _prose(line)
        self.number, self.previous = self.number + 1, line.strip()
        return found

    def _is_code(self, line: str) -> bool:
        if self.closing:
            self.closing = None if self.closing.search(line) else self.closing
            return True
        if not (text := line.strip()):
            return True
        if fence := FENCE.match(line):
            self.closing = re.compile(rf"^[\s>]*{fence[1]}+\s*$")
            return True
        if self.number == 1 and self.previous == "---" and FRONT_MATTER.match(line):
            self.closing = re.compile(r"^---\s*$")
            return True
        for opening, closing in RAW_HTML.items():
            if text.startswith(opening) and (opening != "$$" or text == opening):
                self.closing = None if closing in text[len(opening) :] else re.compile(re.escape(closing))
                return True
        return self._is_indented_code(line) or bool(LINK_DEFINITION.match(line))

    def _is_indented_code(self, line: str) -> bool:
        is_indented = line.startswith(("    ", "\t"))
        self.in_list = bool(re.match(rf"\s*{LIST_MARK}", line)) or (self.in_list and line[0].isspace())
        # Plain text indents its paragraphs too.
        may_begin = not (self.previous or self.in_list or SENTENCE.fullmatch(line))
        self.in_indented_code = is_indented and (self.in_indented_code or may_begin)
        return self.in_indented_code


def _prose(line: str) -> list[Prose]:
    opening = OPENING.match(line)
    assert opening
    if "|" in re.sub(r"`[^`]*`", "", line):
        return [Prose(*cell.span(), True, True) for cell in CELL.finditer(line, opening.end())]
    end = len(line.rstrip().rstrip("#")) if opening["heading"] and re.search(r"\s#+\s*$", line[-20:]) else len(line)
    return [Prose(opening.end(), end, bool(opening["heading"]), bool(opening["item"] or opening["heading"]))]
