"""Small random models, and transformers' own answers for them."""

from functools import cache
from pathlib import Path

import torch
from tokenizers.processors import TemplateProcessing
from transformers import BartConfig, BartForConditionalGeneration, MBartConfig, MBartForConditionalGeneration

import rlstyle
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import default_device
from rlstyle.policy.policy import Policy
from rlstyle.tiny import tiny_shape, train_tokenizer

DEMO = Path(rlstyle.__file__).parent / "demo"
TEXTS = (DEMO / "train.negative.txt").read_text().splitlines()[:200]


def random_model(kind="bart"):
    torch.manual_seed(0)
    tokenizer = train_tokenizer(TEXTS, 300)
    if kind == "mbart":  # Sources end in a language code, which also starts the decoder.
        tokenizer.add_special_tokens({"extra_special_tokens": ["en_XX"]})
        codes = [(token, tokenizer.convert_tokens_to_ids(token)) for token in ("</s>", "en_XX")]
        tokenizer.backend_tokenizer.post_processor = TemplateProcessing("$A </s> en_XX", special_tokens=codes)
    shape = tiny_shape(len(tokenizer)) | {"encoder_layers": 2, "decoder_layers": 2, "init_std": 0.15}
    if kind == "mbart":
        model = MBartForConditionalGeneration(MBartConfig(**shape, scale_embedding=True))
    else:
        model = BartForConditionalGeneration(BartConfig(**shape))
    with torch.no_grad():
        for weight in model.parameters():
            if weight.dim() == 1:
                weight += 0.1 * torch.randn_like(weight)
        model.final_logits_bias[0, tokenizer.eos_token_id] = 5  # So that samples end at varied lengths.
    return model, tokenizer


def new_policy(kind="bart", rank=4, tokens=None, precision="fp32"):
    model, tokenizer = random_model(kind)
    policy = Policy(Backbone.of(model.to(default_device()), tokenizer, tokens, precision), rank)
    with torch.no_grad():
        for name, weight in policy.weights.items():
            if "lora_B" in name:
                weight += 0.1 * torch.randn(weight.shape).to(weight.device)
    return policy


shared_policy = cache(new_policy)


def stock_log_probs(policy, source, target):
    """One sequence through transformers and PEFT, with the policy's output vocabulary."""
    prompt, device = policy.codec.prompt, policy.device
    inputs = {"input_ids": [source], "decoder_input_ids": [prompt + target[:-1]]}
    logits = policy.model(**{k: torch.tensor(v, device=device) for k, v in inputs.items()}).logits[0, len(prompt) - 1 :]
    allowed = sorted({*policy.backbone.vocabulary.tokens, *source} - policy.codec.special)
    return logits[range(len(target)), target] - logits[:, allowed].logsumexp(1)
