"""The corpus's words, with how strongly each marks a style and what it is akin to."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from rlstyle.data.leanings import word_leanings
from rlstyle.files import read_json, write_json
from rlstyle.words import words

PAD, UNKNOWN = 0, 1
WORDS = "words.json"
TELLING_RATIO = 20  # A word this many times likelier in one style marks it fully.


@dataclass(frozen=True)
class WordList:
    words: list[str]

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def ids(self, text: str) -> list[int]:
        return [self.index.get(word, UNKNOWN) for word in words(text)]


@dataclass(frozen=True)
class Lexicon(WordList):
    log_ratios: Tensor  # [words]: the log of a word's smoothed frequency in style 1 over that in style 0.
    vectors: Tensor  # [words, D], of unit length, from the backbone's embeddings.

    @staticmethod
    def build(train: list[list[str]], embed: Callable[[list[str]], Tensor]) -> Lexicon:
        leanings = word_leanings(train)
        known, log_ratios = list(leanings), torch.tensor(list(leanings.values()))
        vectors = embed(known)
        vectors = F.normalize(vectors - vectors.mean(0))
        return Lexicon(["", " ", *known], F.pad(log_ratios, (2, 0)), F.pad(vectors, (0, 0, 2, 0)))

    @staticmethod
    def load(folder: Path) -> Lexicon:
        return Lexicon(read_json(folder / WORDS), **load_file(folder / "lexicon.safetensors"))

    def save(self, folder: Path) -> None:
        write_json(folder / WORDS, self.words, indent=None)
        save_file({"log_ratios": self.log_ratios, "vectors": self.vectors}, folder / "lexicon.safetensors")

    def leaning(self, style: int) -> Tensor:
        """The log of how much likelier each word is in `style` than in the other."""
        return self.log_ratios if style else -self.log_ratios

    def marking(self, style: int) -> Tensor:
        """How strongly each word marks `style`, from 0 to 1."""
        return (self.leaning(style) / math.log(TELLING_RATIO)).clamp(0, 1)

    def embedding(self, size: int) -> torch.nn.Embedding:
        """A trainable table that starts from the words' pretrained vectors, on their main axes."""
        axes = torch.linalg.eigh(self.vectors.T @ self.vectors).eigenvectors[:, -size:]
        table = F.pad(F.normalize(self.vectors @ axes), (0, size - axes.shape[1])) * 4
        return torch.nn.Embedding.from_pretrained(table, freeze=False, padding_idx=PAD)


def padded(rows: Sequence[list[int]]) -> Tensor:
    width = max(1, *map(len, rows))
    return torch.tensor([row + [PAD] * (width - len(row)) for row in rows], dtype=torch.long)


def balanced_batch(train: list[list[list[int]]], size: int) -> tuple[Tensor, Tensor]:
    """Random sentences, as many of one style as of the other, and their styles."""
    half = max(1, size // 2)
    rows = [rows[i] for rows in train for i in torch.randint(len(rows), (half,)).tolist()]
    return padded(rows), torch.arange(2).repeat_interleave(half)
