"""The frozen pretrained model that policies, infillers and the tagger share."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from rlstyle.errors import UserError
from rlstyle.policy.assembly import assemble, assemble_head, joined
from rlstyle.policy.codec import Codec
from rlstyle.policy.hardware import Precision, activation_dtype, default_device, supported, training_precision
from rlstyle.policy.head import Head, Vocabulary
from rlstyle.policy.linear import PlainLinear, constant_linear, float_linear
from rlstyle.policy.network import Network
from rlstyle.pretrained import load_pretrained

DESCRIPTION = "backbone.json"
BUNDLED = "checkpoint"


@dataclass(eq=False)
class Backbone:
    model: Any
    codec: Codec
    vocabulary: Vocabulary
    precision: Precision
    _products: dict[int, PlainLinear] = field(default_factory=dict)

    @staticmethod
    def of(
        model: Any, tokenizer: Any, tokens: Sequence[int] | None = None, precision: Precision | None = None
    ) -> Backbone:
        """Wrap a model that may write `tokens` and its source's own, or any ordinary token if there is no list."""
        model = model.float().eval().requires_grad_(False)
        codec = Codec(tokenizer, model.config)
        tokens = tokens or [token for token in range(len(tokenizer)) if token not in codec.special]
        vocabulary = Vocabulary(tokens, codec.special, model.device)
        return Backbone(model, codec, vocabulary, precision or training_precision(model.device))

    @staticmethod
    def load(folder: Path, precision: Precision | None = None) -> Backbone:
        """Open what `describe_backbone` wrote."""
        saved = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        name, revision = saved["name"] or str(folder / BUNDLED), saved["revision"]
        model = load_pretrained(AutoModelForSeq2SeqLM, name, revision=revision, dtype=torch.float32)
        tokenizer = _load_tokenizer(name, revision, saved["language"])
        return Backbone.of(model.to(default_device()), tokenizer, saved["tokens"], precision and supported(precision))

    @property
    def dtype(self) -> torch.dtype:
        return activation_dtype(self.precision)

    def fuse(self, modules: Sequence[Any]) -> PlainLinear:
        """The modules' frozen weights as one product, prepared once for every adapter."""
        key = id(modules[0].weight)
        if key not in self._products:
            weight, bias = joined([m.weight for m in modules]), joined([m.bias for m in modules])
            self._products[key] = float_linear(weight, bias, self.dtype)
        return self._products[key]

    def embed(self, words: Sequence[str]) -> Tensor:
        """The sum of each word's token embeddings."""
        table = self.model.get_input_embeddings().weight.cpu()
        return torch.stack([table[tokens].sum(0) for tokens in self.codec.tokenise(words)])

    @cached_property
    def head(self) -> Head:
        return assemble_head(self.model, self.vocabulary, partial(constant_linear, precision=self.precision))

    def network(self) -> Network:
        return assemble(self.model, self.head, self.fuse, self.dtype)


def describe_backbone(folder: Path, name: str, language: str | None, texts: Iterable[str] | None) -> None:
    """Record a checkpoint, and the tokens of `texts` as its output vocabulary, so that `folder` can be moved.

    A Hub checkpoint is pinned to its commit. A local one is copied in.
    """
    config = load_pretrained(AutoConfig, name)
    if config.model_type not in ("bart", "mbart"):
        raise UserError(f"model.backbone must be a BART or mBART checkpoint, but {name} is {config.model_type}")
    local = Path(name).is_dir()
    revision = None if local else Path(hf_hub_download(name, "config.json")).parent.name
    tokenizer = _load_tokenizer(name, revision, language)
    if language and language not in tokenizer.get_vocab():
        raise UserError(f"model.language {language!r} is not a language code of {name}")
    if local:
        load_pretrained(AutoModelForSeq2SeqLM, name).save_pretrained(folder / BUNDLED)
        tokenizer.save_pretrained(folder / BUNDLED)
    codec = Codec(tokenizer, config)
    tokens = None if texts is None else sorted(set().union(*codec.targets(list(texts))) - codec.special)
    saved = {"name": None if local else name, "revision": revision, "language": language, "tokens": tokens}
    (folder / DESCRIPTION).write_text(json.dumps(saved), encoding="utf-8")


def _load_tokenizer(name: str, revision: str | None, language: str | None) -> Any:
    return load_pretrained(AutoTokenizer, name, revision=revision, **({"src_lang": language} if language else {}))
