"""A trained MRRL model, and its policies as sources of candidate rewrites."""

from collections.abc import Sequence
from functools import cached_property
from zlib import crc32

from rlstyle.graded.compose import Composer
from rlstyle.graded.cues import STEPS, cued
from rlstyle.guide import Guide
from rlstyle.model import Model
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision, default_device, inference_precision
from rlstyle.policy.policy import Policy, Snapshot
from rlstyle.run import Run, policy_file
from rlstyle.search import Writer

MAX_TOKENS = 512  # In a passage, which only unbroken junk reaches.
TEMPERATURE = 0.8
GRADED_TEMPERATURE = 1.2  # Only single edits are taken from such samples, and each is checked.


class BackboneModel(Model):
    def __init__(self, run: Run, precision: Precision | None) -> None:
        super().__init__(run, precision or inference_precision(default_device()))

    @cached_property
    def backbone(self) -> Backbone:
        return Backbone.load(self.run.model)

    def is_one_token(self, word: str) -> bool:
        return len(self.backbone.codec.tokenise([word])[0]) == 1


class MrrlModel(BackboneModel):
    @cached_property
    def guides(self) -> list[Guide]:
        return [Guide.of(self.run, lambda: self.backbone)]

    @cached_property
    def writers(self) -> dict[int, Writer]:
        """Those that have been asked for."""
        return {}

    def writer(self, style: int, examples: Sequence[str] = ()) -> Writer:
        if style not in self.writers:
            guide, policy = self.guides[0], self.policy(style)
            if guide.grader:
                sampler = PolicyWriter(policy, STEPS, GRADED_TEMPERATURE)
                self.writers[style] = Composer(sampler, guide.grader, guide.nli, style)
            else:
                self.writers[style] = PolicyWriter(policy)
        return self.writers[style]

    def policy(self, style: int) -> Snapshot:
        return Policy.load(self.backbone, policy_file(self.run.model, style)).snapshot(self.precision)


class PolicyWriter:
    def __init__(self, model: Snapshot, cues: Sequence[int] = (), temperature: float = TEMPERATURE) -> None:
        self.model, self.cues, self.temperature = model, cues, temperature

    def best(self, texts: Sequence[str]) -> list[list[str]]:
        return self._sample(texts, 1, 0)

    def others(self, texts: Sequence[str], count: int) -> list[list[str]]:
        return self._sample(texts, count, self.temperature)

    def milder(self, texts: Sequence[str]) -> list[list[str]]:
        answers = [self.best([cued(text, steps) for text in texts]) for steps in self.cues]
        return [[answer for each in answers for answer in each[row]] for row in range(len(texts))]

    def unedited(self, texts: Sequence[str]) -> list[list[str]]:
        return [[] for _ in texts]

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
