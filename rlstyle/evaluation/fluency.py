"""The fluency judge: a general language model."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl.trainer.utils import selective_log_softmax

from rlstyle.policy.hardware import activation_dtype, default_device, training_precision
from rlstyle.policy.seq2seq import batches
from rlstyle.pretrained import load_pretrained
from rlstyle.words import normalise

MAX_TOKENS, BATCH_TOKENS = 256, 512


class FluencyJudge:
    def __init__(self, name: str) -> None:
        self.device = default_device()
        self.tokenizer = load_pretrained(AutoTokenizer, name)
        dtype = activation_dtype(training_precision(self.device))
        self.model = load_pretrained(AutoModelForCausalLM, name, dtype=dtype).to(self.device).eval()
        self._losses: dict[str, float] = {}

    def __call__(self, outputs: Sequence[str], sources: Sequence[str]) -> np.ndarray:
        """The source's perplexity over the output's, at most 1, and 0 for an empty output."""
        self._measure(sorted({*outputs, *sources} - self._losses.keys()))
        gains = np.array([self._losses[x] - self._losses[y] for x, y in zip(sources, outputs, strict=True)])
        return np.exp(gains.clip(max=0)) * np.array([bool(text) for text in outputs])

    @torch.no_grad()
    def _measure(self, texts: list[str]) -> None:
        encode, start = self.tokenizer.encode, self.tokenizer.bos_token_id
        rows = [[start, *encode(_as_prose(text), add_special_tokens=False)[:MAX_TOKENS]] for text in texts]
        for batch in batches([len(row) for row in rows], lambda count, width: count * width <= BATCH_TOKENS):
            ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(rows[i]) for i in batch], True).to(self.device)
            log_probs = selective_log_softmax(self.model(ids[:, :-1], use_cache=False).logits.float(), ids[:, 1:])
            for index, row in zip(batch, log_probs.cpu(), strict=True):
                self._losses[texts[index]] = -row[: len(rows[index]) - 1].mean().item()


def _as_prose(text: str) -> str:
    """One spelling for every system, and near to what the model was trained on."""
    return re.sub(r" (?=n't|'\w|[.,!?;:)])", "", normalise(text)).capitalize() or "."
