"""The part of a sentence's vector that ignores order: its character n-grams, on their main axes in the corpus."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from rlstyle.files import read_json, write_json

GRAMS, TABLE = "grams.json", "grams.safetensors"
MOST_GRAMS, LONGEST = 12_000, 3


class Bag:
    def __init__(self, folder: Path) -> None:
        self.index = {gram: number for number, gram in enumerate(read_json(folder / GRAMS))}
        self.table = load_file(folder / TABLE)["table"]

    def __call__(self, texts: Sequence[str]) -> Tensor:
        rows = [[self.index[gram] for gram in _grams(text) if gram in self.index] for text in texts]
        ids = torch.tensor([number for row in rows for number in row], dtype=torch.long)
        ends = torch.tensor([0, *accumulate(map(len, rows))])
        sums = F.embedding_bag(ids, self.table, ends, mode="sum", include_last_offset=True)
        return F.layer_norm(sums, sums.shape[1:])


def fit_bag(folder: Path, texts: list[str], size: int) -> Bag:
    """Latent semantic analysis. Learned by the autoencoder instead, the bag tells styles apart less well."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # Slow to import, and rewriting does not need it.
    from sklearn.utils.extmath import randomized_svd

    counter = TfidfVectorizer(analyzer=_grams, max_features=MOST_GRAMS, dtype=np.float32)
    axes = randomized_svd(counter.fit_transform(texts), size, n_iter=3, random_state=0)[2]
    table = torch.tensor((axes * counter.idf_).T).float()
    write_json(folder / GRAMS, list(counter.get_feature_names_out()), None)
    save_file({"table": F.pad(table, (0, size - len(axes))).contiguous()}, folder / TABLE)
    return Bag(folder)


def _grams(text: str) -> list[str]:
    return list(dict.fromkeys(text[at : at + size] for size in range(1, LONGEST + 1) for at in range(len(text))))
