"""A trained flow model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rlstyle.errors import UserError
from rlstyle.flow.editor import Editor
from rlstyle.model import Model
from rlstyle.search import Writer


class FlowModel(Model):
    @cached_property
    def editor(self) -> Editor:
        if self.precision == "int8":
            raise UserError("a flow model does not compute in int8; leave the precision unset")
        return Editor.load(self.run.model, precision=self.precision)

    def writer(self, style: int, examples: Sequence[str] = ()) -> Writer:
        return FlowWriter(self.editor, style)


@dataclass(frozen=True)
class FlowWriter:
    editor: Editor
    target: int

    def best(self, texts: Sequence[str]) -> list[list[str]]:
        return [each[:1] for each in self.editor.rewrites(texts, self.target)]

    def others(self, texts: Sequence[str], count: int) -> list[list[str]]:
        return [each[:count] for each in self.milder(texts)]

    def milder(self, texts: Sequence[str]) -> list[list[str]]:
        return [each[1:] for each in self.editor.rewrites(texts, self.target)]

    def unedited(self, texts: Sequence[str]) -> list[list[str]]:
        return [[text] for text in self.editor.autoencoder.reconstruct(texts)]
