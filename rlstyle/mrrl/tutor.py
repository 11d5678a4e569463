"""A language model that answers many texts after one prompt.

Left alone, a small one often copies the text, so the lexicon pushes its choices towards the target style.
"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import batched
from typing import Any

import torch
from torch import Tensor

from rlstyle.language_model import LanguageModel
from rlstyle.quicken import quicken
from rlstyle.rewards.lexicon import Lexicon

SLIGHT, STRONGEST = 0.7, 3  # Leanings. Up to the first, a word is not pushed, and past the second no further.
AWAY, TOWARDS = 2, 0.7  # Logits for each unit of leaning: away from the source style's words, towards the target's.
COPY_BONUS = 1
SPARE_TOKENS = 6  # How much longer than its question an answer may be.
TEXTS_AT_ONCE = 48  # They share one row, whose attention grows with its square.
PROMPT = -1  # The owner of the tokens that every text sees.

Token = tuple[int, int, int]  # Its owner, its position and its id.


class Tutor(LanguageModel):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        quicken(self.model, spared=("down_proj",))  # Its inputs have outliers, which int8 cannot hold.
        pieces = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        self.stops = {token for token, piece in enumerate(pieces) if "\n" in piece} | {*self.tokenizer.all_special_ids}

    def pushes(self, lexicon: Lexicon, target: int) -> Tensor:
        """What to add to each token's logit."""
        leanings = lexicon.leaning(target).clamp(-STRONGEST, STRONGEST)
        by_word = TOWARDS * (leanings - SLIGHT).relu() - AWAY * (-leanings - SLIGHT).relu()
        by_token = torch.zeros(self.model.config.vocab_size)
        for word, push, tokens in zip(lexicon.words, by_word, self._encode(lexicon.words, " "), strict=True):
            if word.isalpha() and len(tokens) == 1:
                by_token[tokens[0]] = push
        return by_token.to(self.device)

    @torch.no_grad()
    def answer(self, prompt: str, texts: Sequence[str], cue: str, pushes: Tensor) -> list[str]:
        """The greedy line that follows `prompt`, a text and `cue`. It is empty if it never ends."""
        shared = [(PROMPT, place, token) for place, token in enumerate(self.tokenizer.encode(prompt))]
        _, cache = self._read(shared, [], None, [len(shared) - 1])
        questions, (ending,) = self._encode(texts, " "), self._encode([cue])
        parts = batched(questions, TEXTS_AT_ONCE, strict=False)
        rows = [row for part in parts for row in self._decode(shared, deepcopy(cache), part, ending, pushes)]
        return [" ".join(self.tokenizer.decode(row).split()) for row in rows]

    def _decode(
        self, shared: list[Token], cache: Any, questions: Sequence[list[int]], ending: list[int], pushes: Tensor
    ) -> list[list[int]]:
        biases = pushes.repeat(len(questions), 1)
        for bias, question in zip(biases, questions, strict=True):
            bias[question] += COPY_BONUS
        answers: list[list[int]] = [[] for _ in questions]
        seen = list(shared)
        new = [(n, at, token) for n, row in enumerate(questions) for at, token in enumerate(row + ending, len(shared))]
        while new:
            lasts = {owner: index for index, (owner, _, _) in enumerate(new)}
            logits, cache = self._read(new, seen, cache, list(lasts.values()))
            chosen = zip(lasts.items(), (logits + biases[list(lasts)]).argmax(1).tolist(), strict=True)
            going = [(n, new[index][1] + 1, token) for (n, index), token in chosen if token not in self.stops]
            for n, _, token in going:
                is_runaway = len(answers[n]) == len(questions[n]) + len(ending) + SPARE_TOKENS
                answers[n] = [] if is_runaway else [*answers[n], token]
            seen, new = seen + new, [each for each in going if answers[each[0]]]
        return answers

    def _read(self, new: list[Token], seen: list[Token], cache: Any, wanted: list[int]) -> tuple[Tensor, Any]:
        """The logits after the `wanted` new tokens, each of which sees only the prompt and its own text."""
        owners, positions, ids = torch.tensor(new, device=self.device).T
        keys = owners.new_tensor([owner for owner, _, _ in seen + new])
        visible = ((owners[:, None] == keys) | (keys == PROMPT)).tril(len(seen))
        result = self.model(
            ids[None],
            position_ids=positions[None],
            attention_mask=visible[None, None],
            cache=cache,
            logits_to_keep=owners.new_tensor(wanted),
        )
        return result.logits[0].float(), result.past_key_values

    def _encode(self, texts: Sequence[str], lead: str = "") -> list[list[int]]:
        spaced = [lead + text for text in texts]
        return self.tokenizer(spaced, add_special_tokens=False, split_special_tokens=True)["input_ids"]
