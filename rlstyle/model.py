"""A finished run's model, whichever method trained it. Its weights load on first use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from rlstyle.guide import Guide
from rlstyle.policy.hardware import Precision
from rlstyle.run import Run
from rlstyle.search import Writer


class Model(ABC):
    """Styles are numbered through all of the run's corpora, two to each."""

    def __init__(self, run: Run, precision: Precision | None) -> None:
        self.run, self.precision = run, precision

    @cached_property
    def guides(self) -> list[Guide]:
        """One for each corpus."""
        return [Guide.load(self.run.model)]

    @abstractmethod
    def writer(self, style: int, examples: Sequence[str] = ()) -> Writer:
        """A model that can take its style from `examples` of it does so."""

    def nearest(self, texts: Sequence[str]) -> int:
        """The corpus that the texts are most like."""
        return 0

    def vectors(self, texts: Sequence[str]) -> list[list[float]]:
        """Each text's style."""
        classifier = self.guides[0].classifier
        return classifier.features(texts) if classifier else []

    def is_one_token(self, word: str) -> bool:
        """Whether a pretrained vocabulary has it whole, which shows it to be a usual word."""
        return False
