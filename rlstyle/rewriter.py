"""The trained model, as users call it."""

import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from rlstyle.errors import UserError
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision, default_device, inference_precision, supported
from rlstyle.policy.policy import Policy, Snapshot
from rlstyle.run import Run, policy_file

MAX_TOKENS = 256
MAX_CHARACTERS = 4096

logger = logging.getLogger(__name__)


class Rewriter:
    """Rewrites sentences into either of a run's two styles."""

    def __init__(self, run: Run, precision: Precision | None = None) -> None:
        self.run = run
        self.styles: list[str] = run.manifest()["styles"]
        self.precision = supported(precision) if precision else inference_precision(default_device())
        self._models: dict[str, Snapshot] = {}

    @classmethod
    def load(cls, folder: str | Path, precision: Precision | None = None) -> "Rewriter":
        """Open a finished run, by default in the machine's fastest precision. Weights load on first use."""
        return cls(Run.finished(folder), precision)

    def rewrite(self, texts: Iterable[str], to: str, *, first_line: int = 1) -> list[str]:
        """One rewrite for each text, in order. Messages count the texts from `first_line`.

        Blank texts stay as they are. So does, with a logged warning, one that the model fails to finish.
        """
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        model, results = self._model(to), list(texts)
        filled = [index for index, text in enumerate(results) if text.strip()]
        sources = model.codec.sources([" ".join(results[index][:MAX_CHARACTERS].split()) for index in filled])
        limit = min(MAX_TOKENS, model.codec.max_positions)
        for index, source in zip(filled, sources, strict=True):
            if len(source) > limit or len(results[index]) > MAX_CHARACTERS:
                raise UserError(
                    f"line {first_line + index} is over the limit of {limit} tokens or {MAX_CHARACTERS:,} characters; "
                    "give one sentence a line"
                )
        outputs = model.greedy(sources)
        for index, tokens, text in zip(filled, outputs, model.codec.decode(outputs), strict=True):
            if text and tokens[-1] == model.codec.end:
                results[index] = text
            else:
                logger.warning("line %d is unchanged: the model gave no complete rewrite", first_line + index)
        return results

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone.load(self.run.model)

    def _model(self, style: str) -> Snapshot:
        if style not in self._models:
            file = policy_file(self.run.model, self.run.style_index(style))
            self._models[style] = Policy.load(self._backbone, file).snapshot(self.precision)
        return self._models[style]
