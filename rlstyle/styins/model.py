"""A trained StyIns model."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from rlstyle.guide import Guide
from rlstyle.mrrl.model import BackboneModel, PolicyWriter
from rlstyle.policy.features import Features
from rlstyle.policy.policy import Snapshot
from rlstyle.search import Writer
from rlstyle.styins.detector import Atlas, load_guides
from rlstyle.styins.encoder import StyleEncoder
from rlstyle.styins.generator import Generator

GENERATOR, ENCODER, USUAL = "generator.safetensors", "encoder.safetensors", "styles.safetensors"
MOST_INSTANCES = 64


def load_encoder(folder: Path) -> StyleEncoder:
    weights = load_file(folder / ENCODER)
    encoder = StyleEncoder(len(weights["output.weight"]))
    encoder.load_state_dict(weights)
    return encoder


class SteeredWriter(PolicyWriter):
    """Writers share the generator, so each steers it anew whenever it writes."""

    def __init__(self, generator: Generator, model: Snapshot, style: Tensor) -> None:
        super().__init__(model)
        self.generator, self.style = generator, style

    def _sample(self, texts: Sequence[str], draws: int, temperature: float) -> list[list[str]]:
        self.generator.steer(self.style)
        return super()._sample(texts, draws, temperature)


class StyinsModel(BackboneModel):
    @cached_property
    def guides(self) -> list[Guide]:
        return load_guides(self.run.model, self._features)

    def nearest(self, texts: Sequence[str]) -> int:
        return self._atlas.nearest(texts)

    @torch.no_grad()
    def vectors(self, texts: Sequence[str]) -> list[list[float]]:
        return self._encoder.vectors(self._features(texts)).tolist()

    @torch.no_grad()
    def writer(self, style: int, examples: Sequence[str] = ()) -> Writer:
        if not examples:
            return SteeredWriter(*self._generator, load_file(self.run.model / USUAL)["styles"][style])
        spaced = examples[:: 1 + (len(examples) - 1) // MOST_INSTANCES]
        return SteeredWriter(*self._generator, self._encoder(self._features(spaced)))

    @cached_property
    def _generator(self) -> tuple[Generator, Snapshot]:
        generator = Generator.load(self.backbone, self.run.model / GENERATOR)
        return generator, generator.snapshot(self.precision)

    @cached_property
    def _encoder(self) -> StyleEncoder:
        return load_encoder(self.run.model)

    @cached_property
    def _features(self) -> Features:
        return Features(self.backbone)

    @cached_property
    def _atlas(self) -> Atlas:
        return Atlas(self.run.model)
