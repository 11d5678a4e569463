"""Running a pretrained model over pairs of texts."""

from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from rlstyle.policy.hardware import activation_dtype, default_device, training_precision
from rlstyle.pretrained import load_pretrained

Similarity = Callable[[Sequence[str], Sequence[str]], list[float]]

BATCH = {"cpu": 16, "cuda": 64}  # A CPU pays in full for the padding of a wide range of lengths.


class CrossEncoder:
    """A sequence classifier, or any `model` that maps the tokenizer's batch to a row for each pair."""

    def __init__(self, name: str, max_tokens: int = 256, model: Any = None) -> None:
        self.device, self.max_tokens = default_device(), max_tokens
        self.tokenizer = load_pretrained(AutoTokenizer, name)
        model = model or load_pretrained(AutoModelForSequenceClassification, name)
        self.model = model.to(self.device, activation_dtype(training_precision(self.device))).eval()

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @torch.no_grad()
    def both_ways(self, firsts: Sequence[str], seconds: Sequence[str]) -> Tensor:
        """The outputs for each pair as given and swapped: [2, pairs, outputs]."""
        return self([*firsts, *seconds], [*seconds, *firsts]).unflatten(0, (2, -1))

    @torch.no_grad()
    def __call__(self, firsts: Sequence[str], seconds: Sequence[str]) -> Tensor:
        pairs = list(zip(firsts, seconds, strict=True))
        distinct = sorted(set(pairs), key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
        outputs: dict[tuple[str, str], Tensor] = {}
        for batch in batched(distinct, BATCH[self.device.type], strict=False):
            inputs = self.tokenizer(
                *map(list, zip(*batch, strict=True)),
                padding=True,
                truncation=True,
                max_length=self.max_tokens,
                split_special_tokens=True,
                return_tensors="pt",
            )
            outputs.update(zip(batch, self.model(**inputs.to(self.device))[0].float().cpu(), strict=True))
        return torch.stack([outputs[pair] for pair in pairs])
