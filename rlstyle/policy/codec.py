"""Text to tokens and back."""

from collections.abc import Sequence
from typing import Any


class Codec:
    """Frames sources and targets as the checkpoint expects. Special tokens spelt out in a text stay text."""

    def __init__(self, tokenizer: Any, config: Any) -> None:
        self.tokenizer = tokenizer
        framed, bare = tokenizer("a")["input_ids"], tokenizer("a", add_special_tokens=False)["input_ids"]
        opening = framed.index(bare[0])
        self.opening: list[int] = framed[:opening]
        self.closing: list[int] = framed[opening + len(bare) :]
        start = framed[-1] if config.model_type == "mbart" else config.decoder_start_token_id
        self.prompt: list[int] = [start, *self.opening]
        self.end: int = tokenizer.eos_token_id
        self.special: frozenset[int] = frozenset(tokenizer.all_special_ids) - {self.end}
        self.max_positions: int = config.max_position_embeddings

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return self._encode(texts)["input_ids"] if texts else []

    def token_ends(self, texts: Sequence[str]) -> list[list[int]]:
        """For each token of `tokenise`, the character of the text at which it ends."""
        spans = self._encode(texts, return_offsets_mapping=True)["offset_mapping"]
        return [[end - 1 for _, end in row] for row in spans]

    def _encode(self, texts: Sequence[str], **options: bool) -> Any:
        # The leading space gives a first word the same token as anywhere else in the sentence.
        spaced = [" " + text if text else "" for text in texts]
        return self.tokenizer(
            spaced, add_special_tokens=False, split_special_tokens=True, return_attention_mask=False, **options
        )

    def sources(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.opening + tokens + self.closing for tokens in self.tokenise(texts)]

    def masked_sources(self, texts: Sequence[Sequence[str]]) -> list[list[int]]:
        """Sources given as the pieces of text between their masks."""
        tokens = iter(self.tokenise([piece.strip() for pieces in texts for piece in pieces]))
        rows = [[t for _ in pieces for t in (*next(tokens), self.tokenizer.mask_token_id)][:-1] for pieces in texts]
        return [self.opening + row + self.closing for row in rows]

    def targets(self, texts: Sequence[str]) -> list[list[int]]:
        return [[*tokens, self.end] for tokens in self.tokenise(texts)]

    def examples(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[list[int], list[int]]]:
        return list(zip(self.sources([x for x, _ in pairs]), self.targets([y for _, y in pairs]), strict=True))

    def decode(self, rows: Sequence[list[int]]) -> list[str]:
        texts = self.tokenizer.backend_tokenizer.decode_batch(rows, skip_special_tokens=True)
        return [" ".join(text.split()) for text in texts]

    def output_limit(self, source: list[int]) -> int:
        """How many tokens a rewrite may take before it counts as a runaway."""
        return min(len(source) * 3 // 2 + 8, self.max_positions - len(self.prompt))
