"""Fluency by a pretrained language model: the default naturalness reward and, with another model, a judge."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import torch

from rlstyle.language_model import LanguageModel
from rlstyle.policy.ragged import round_up, visibility
from rlstyle.policy.trie import Trie
from rlstyle.rewards.panel import Rollouts
from rlstyle.words import as_prose, words

MAX_TOKENS = 256
SHORT_SENTENCE = 12  # Words.
TREE_TOKENS, TREES_AT_ONCE = 80, 8  # Texts in a tree share their prefixes, but attention grows with its square.

Walk = tuple[str, list[int], list[int]]  # A text, its tokens, and the node that predicts each.


class Fluency(LanguageModel):
    def __call__(self, rollouts: Rollouts) -> list[float]:
        """By the word: by the token, a policy learns to pick rare words, whose later pieces are easy to guess."""
        ratios = self.compare(rollouts.outputs, rollouts.sources, lambda text: max(1, len(words(text))))
        # Perplexity is a mean, in which a long sentence would hide a broken word.
        lengths = np.array([len(words(text)) for text in rollouts.sources])
        return (ratios ** (lengths / SHORT_SENTENCE).clip(min=1)).tolist()

    def compare(
        self, outputs: Sequence[str], sources: Sequence[str], size: Callable[[str], int] | None = None
    ) -> np.ndarray:
        """The source's perplexity over the output's, at most 1, and 0 for an empty output. `size` replaces tokens."""
        log_probs = self._log_probs([*outputs, *sources])
        means = {text: sum(each) / (size(text) if size else len(each)) for text, each in log_probs.items()}
        gains = np.array([means[y] - means[x] for x, y in zip(sources, outputs, strict=True)])
        return np.exp(gains.clip(max=0)) * np.array([bool(text) for text in outputs])

    def _log_probs(self, texts: Sequence[str]) -> dict[str, list[float]]:
        trees: list[tuple[Trie, list[Walk]]] = []
        for text in sorted(set(texts)):
            prose = as_prose(text.replace("`", "'")).capitalize() or "."  # Near to what the model was trained on.
            tokens = self.tokenizer.encode(prose, add_special_tokens=False)[:MAX_TOKENS]
            if not trees or len(trees[-1][0]) > TREE_TOKENS:
                trees.append((Trie(), []))
            trie, walks = trees[-1]
            walks.append((text, tokens, trie.insert([self.tokenizer.bos_token_id, *tokens[:-1]])))
        trees.sort(key=lambda tree: len(tree[0]))
        parts = [self._read(part) for part in batched(trees, TREES_AT_ONCE, strict=False)]
        return {text: each for part in parts for text, each in part.items()}

    @torch.no_grad()
    def _read(self, trees: Sequence[tuple[Trie, list[Walk]]]) -> dict[str, list[float]]:
        width = round_up(len(trees[-1][0]), 8)  # Each new shape compiles its own kernels.

        def grid(rows: list[list[int]]) -> torch.Tensor:
            return torch.tensor([row + [0] * (width - len(row)) for row in rows], device=self.device)

        logits = self.model(
            grid([trie.ids for trie, _ in trees]),
            position_ids=grid([trie.positions for trie, _ in trees]),
            attention_mask=visibility([t.ancestors for t, _ in trees], width, width, self.device).to(self.model.dtype),
            use_cache=False,
        ).logits
        found: dict[str, list[float]] = {}
        for rows, (trie, walks) in zip(logits, trees, strict=True):
            log_probs = rows[: len(trie)].float().log_softmax(-1)
            found |= {text: log_probs[nodes, tokens].tolist() for text, tokens, nodes in walks}
        return found
