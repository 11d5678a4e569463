"""What an infiller learns from: its style's sentences, with words hidden."""

from random import Random

from rlstyle.mrrl.masking import pieces
from rlstyle.policy.codec import Codec
from rlstyle.policy.learner import Example

WHOLE_SENTENCE = 0.35  # These teach the language model behind the naturalness reward.
OPENING = 0.5
STYLE_WORD, OTHER_WORD = 0.9, 0.08
EMPTY_MASK = 0.15  # A mask that hides nothing teaches that a word may simply go.


def infilling_examples(
    codec: Codec, texts: list[str], tags: list[list[bool]], openings: list[list[list[int]]], random: Random
) -> list[Example]:
    sources = [_damage(*row, random) for row in zip(texts, tags, openings, strict=True)]
    return list(zip(codec.masked_sources(sources), codec.targets(texts), strict=True))


def _damage(text: str, tags: list[bool], openings: list[list[int]], random: Random) -> list[str]:
    if openings and random.random() < OPENING:
        return pieces(text, set(random.choice(openings)))
    if random.random() < WHOLE_SENTENCE:
        return ["", ""]
    masked = {place for place, tag in enumerate(tags) if random.random() < (STYLE_WORD if tag else OTHER_WORD)}
    parts = pieces(text, masked or {random.randrange(len(tags))})
    gaps = [(i, at) for i, part in enumerate(parts) for at in range(1, len(part) - 1) if part[at] == " "]
    if gaps and random.random() < EMPTY_MASK:
        index, at = random.choice(gaps)
        parts[index : index + 1] = parts[index][:at], parts[index][at:]
    return parts
