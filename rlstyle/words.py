"""Words, as the scorers and the masker count them."""

import re

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Kana and ideographs count one by one.
_LETTER = rf"[^\W{_UNSPACED}]"
WORD = re.compile(rf"n['’]t\b|{_LETTER}+?(?=n['’]t\b)|['’](?:s|m|d|ll|re|ve)\b|{_LETTER}+|\.+|\S", re.IGNORECASE)
_SPLIT_CLITIC = re.compile(r"(?<=n)\s*'\s*(?=t\b)|(?<=')\s+(?=(?:s|m|d|ll|re|ve)\b)")
BYTES_PER_WORD = 7  # A token is at least a byte, so this bounds tokens too, whatever the line holds.


def words(text: str) -> list[str]:
    """One lower-cased word for each match of `WORD`."""
    return [word.lower().replace("’", "'") for word in WORD.findall(text)]


def normalise(text: str) -> str:
    """One spelling for a sentence, whether it was cased, tokenised or neither."""
    text = text.lower().replace("’", "'").replace("`", "'")
    return " ".join(words(_SPLIT_CLITIC.sub(lambda match: match[0].strip(), text)))


def as_prose(text: str) -> str:
    """With ordinary spacing, whatever spacing it had."""
    spaced = " ".join(WORD.findall(_SPLIT_CLITIC.sub(lambda match: match[0].strip(), text.replace("’", "'"))))
    return re.sub(r" (?=n't|'\w|[.,!?;:)])", "", spaced, flags=re.IGNORECASE)


def fingerprint(text: str) -> str:
    """Equal for lines that differ only in case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", text.casefold()) or text


def too_long(line: str, max_words: int) -> bool:
    return len(line.encode()) > BYTES_PER_WORD * max_words or len(WORD.findall(line)) > max_words
