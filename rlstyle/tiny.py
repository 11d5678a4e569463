"""Very small models made from a corpus alone, so that every stage can run with no download."""

from pathlib import Path
from random import Random
from typing import Any

from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    RobertaConfig,
    RobertaForSequenceClassification,
    RobertaTokenizer,
)

from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import default_device
from rlstyle.policy.learner import fit
from rlstyle.policy.policy import Policy
from rlstyle.stages import Summary

TOKENS, WIDTH, POSITIONS = 1024, 64, 1024
COPYING_STEPS = 400
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def train_tokenizer(texts: list[str], size: int = TOKENS) -> Any:
    empty = RobertaTokenizer(vocab={token: index for index, token in enumerate(SPECIAL_TOKENS)}, merges=[])
    return empty.train_new_from_iterator([" " + text for text in texts], size, show_progress=False)


def tiny_shape(tokens: int) -> dict[str, Any]:
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 2 * WIDTH}
    shape = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    return shape | {"vocab_size": tokens, "d_model": WIDTH, "max_position_embeddings": POSITIONS}


def make_tiny_bart(folder: Path, texts: list[str], random: Random) -> None:
    """A one-layer BART that has briefly learned to copy."""
    tokenizer = train_tokenizer(texts)
    model = BartForConditionalGeneration(BartConfig(**tiny_shape(len(tokenizer)), init_std=0.1))
    policy = Policy(Backbone.of(model.to(default_device()), tokenizer, precision="fp32"), rank=None)
    shown = random.sample(texts, min(len(texts), 4096))
    examples = list(zip(policy.codec.sources(shown), policy.codec.targets(shown), strict=True))
    fit(policy, examples, COPYING_STEPS, 32, 5e-3, "tiny backbone", random)
    policy.model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def tiny_encoder_config(tokens: int, **settings: Any) -> Any:
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    return RobertaConfig(vocab_size=tokens, max_position_embeddings=POSITIONS, **sizes, **settings)


def make_tiny_nli(folder: Path, texts: list[str]) -> Summary:
    """An untrained NLI model: it exercises the round trip, and its scores mean nothing."""
    tokenizer = train_tokenizer(texts)
    config = tiny_encoder_config(len(tokenizer), id2label=dict(enumerate(["contradiction", "entailment", "neutral"])))
    RobertaForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return {}
