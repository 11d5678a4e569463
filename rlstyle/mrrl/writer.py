"""A trained policy, as a source of candidate rewrites."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

from rlstyle.graded.cues import STEPS, cued
from rlstyle.policy.policy import Snapshot

MAX_TOKENS = 512  # In a passage, which only unbroken junk reaches.
TEMPERATURE = 0.8


@dataclass(frozen=True)
class PolicyWriter:
    model: Snapshot
    knows_cues: bool

    def best(self, texts: Sequence[str]) -> list[list[str]]:
        return self._sample(texts, 1, 0)

    def others(self, texts: Sequence[str], count: int) -> list[list[str]]:
        return self._sample(texts, count, TEMPERATURE)

    def milder(self, texts: Sequence[str]) -> list[list[str]]:
        answers = [self.best([cued(text, steps) for text in texts]) for steps in STEPS if self.knows_cues]
        return [[answer for each in answers for answer in each[row]] for row in range(len(texts))]

    def _sample(self, texts: Sequence[str], draws: int, temperature: float) -> list[list[str]]:
        """Each text's finished samples, the likeliest first."""
        codec, found = self.model.codec, {}
        sources = codec.sources(texts)
        rows = [row for row, ids in enumerate(sources) if len(ids) <= min(MAX_TOKENS, codec.max_positions)]
        numbers = [crc32(texts[row].encode()) for row in rows]  # The same among any neighbours.
        groups = self.model.sample([sources[row] for row in rows], draws, temperature, numbers=numbers)
        for row, samples in zip(rows, groups, strict=True):
            ranked = sorted(samples, key=lambda sample: -sample.log_prob)
            found[row] = codec.decode([sample.tokens for sample in ranked if sample.tokens[-1] == codec.end])
        return [found.get(row, []) for row in range(len(texts))]
