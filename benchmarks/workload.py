"""The weights and sentences that every contender gets."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate.utils import set_seed
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, BartConfig, BartForConditionalGeneration

import rlstyle
from rlstyle.config import Data, Model
from rlstyle.corpus import load_corpus
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import default_device
from rlstyle.policy.learner import fit
from rlstyle.policy.policy import Policy
from rlstyle.pretrained import load_pretrained
from rlstyle.run import Run, policy_file
from rlstyle.tiny import train_tokenizer

DEMO = Path(rlstyle.__file__).parent / "demo"
CORPUS_TOKENS = 8_500  # Yelp's. A smaller corpus is topped up, so that it does not flatter the restricted vocabulary.
BART_BASE = {"vocab_size": 50_265, "d_model": 768} | {
    f"{stack}_{name}": size
    for stack in ("encoder", "decoder")
    for name, size in {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}.items()
}
WORDS_PER_EDIT, REPLACEMENTS = 10, 30


@dataclass(frozen=True)
class Workload:
    checkpoint: Path  # A plain transformers folder.
    tokens: list[int]  # The corpus's output vocabulary.
    texts: list[str]

    def stock(self, **options: Any) -> tuple[Any, Any]:
        model = load_pretrained(AutoModelForSeq2SeqLM, str(self.checkpoint), **options)
        return model.to(default_device()).eval(), load_pretrained(AutoTokenizer, str(self.checkpoint))

    def ours(self, restricted: bool) -> Policy:
        model, tokenizer = self.stock()
        tokens = self.tokens if restricted else range(model.config.vocab_size)
        return Policy(Backbone.of(model, tokenizer, tokens), Model().rank)


def from_run(run: Run, stage: str, folder: Path) -> Workload:
    """A stage's policy that writes the second style, with sentences of the first that it never trained on."""
    backbone, corpus = Backbone.load(run.model), run.corpus()
    policy = Policy.load(backbone, policy_file(run.stage(stage), 1))
    return _save(policy, backbone.vocabulary.tokens, [line for line in corpus.dev[0].lines if line], folder)


def warmed_up(data: Path | None, folder: Path, sentences_joined: int = 1) -> Workload:
    """bart-base, briefly taught to copy and edit. A GPU trains one of its shape from scratch, and needs no Hub."""
    set_seed(0)
    train = load_corpus(Data(folder=str(data or DEMO))).train
    if sentences_joined > 1:
        train = [[" ".join(random.sample(lines, sentences_joined)) for _ in lines] for lines in train]
    texts, on_gpu = train[0] + train[1], default_device().type == "cuda"
    if on_gpu:
        model, tokenizer = BartForConditionalGeneration(BartConfig(**BART_BASE)), train_tokenizer(texts, CORPUS_TOKENS)
    else:
        model, tokenizer = (load_pretrained(kind, Model().backbone) for kind in (AutoModelForSeq2SeqLM, AutoTokenizer))
    used = {tokenizer.eos_token_id}.union(*tokenizer([" " + t for t in texts], add_special_tokens=False)["input_ids"])
    spare = [token for token in range(5, 2 * CORPUS_TOKENS) if token not in used][: max(0, CORPUS_TOKENS - len(used))]
    tokens = sorted([*used, *spare])

    # Over the whole vocabulary, so that peers, which do not restrict theirs, draw samples of the same lengths.
    backbone = Backbone.of(model.to(default_device()), tokenizer, range(model.config.vocab_size))
    policy = Policy(backbone, None if on_gpu else Model().rank)
    steps, batch_size, rate = (1500, 64, 2e-4) if on_gpu else (50, 16, 1e-3)
    sources = random.choices(texts, k=steps * batch_size)
    examples = zip(policy.codec.sources(sources), policy.codec.targets(_edited(sources, train)), strict=True)
    fit(policy, list(examples), steps, batch_size, rate, "warming up", random.Random(0))
    return _save(policy, tokens, random.sample(train[0], len(train[0])), folder)


def _edited(sources: list[str], train: list[list[str]]) -> list[str]:
    """One word in ten, the most telling of the first style, replaced by a telling word of the second."""
    counts = [Counter(word for line in lines for word in line.split()) for lines in train]
    leaning = {word: (counts[0][word] + 5) / (counts[1][word] + 5) for word in counts[0] + counts[1]}
    replacements = sorted(leaning, key=leaning.__getitem__)[:REPLACEMENTS]

    def edit(words: list[str]) -> str:
        telling = sorted(words, key=leaning.__getitem__)[-max(1, round(len(words) / WORDS_PER_EDIT)) :]
        choices = random.choices(replacements, [1 / rank for rank in range(1, REPLACEMENTS + 1)], k=len(words))
        return " ".join(new if word in telling else word for word, new in zip(words, choices, strict=True))

    return [edit(source.split()) for source in sources]


def _save(policy: Policy, tokens: list[int], texts: list[str], folder: Path) -> Workload:
    policy.merged_model().save_pretrained(folder)
    policy.codec.tokenizer.save_pretrained(folder)
    return Workload(folder, tokens, texts)
