"""The peers: transformers and CTranslate2, as a careful user would set them up."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import GenerationConfig

from benchmarks.workload import Workload
from rlstyle.config import Model
from rlstyle.policy.codec import Codec
from rlstyle.policy.policy import ADAPTED_MODULES

LEARNING_RATE = 1e-9  # The same work as any other, and the weights stay equal between contenders.


def stand_in_reward(tokens: list[int]) -> float:
    """Free to compute, and different for different samples."""
    return hash(tuple(tokens)) % 1000 / 1000


class Transformers:
    def __init__(self, workload: Workload, dtype: torch.dtype, attention: str) -> None:
        torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each length, which triples decoding time.
        self.model, self.tokenizer = workload.stock(dtype=dtype, attn_implementation=attention)
        self.codec, self.pad = Codec(self.tokenizer, self.model.config), self.tokenizer.pad_token_id
        # Without bart-base's beams and n-gram ban, which are slow and change the distribution.
        self.model.generation_config = GenerationConfig(
            eos_token_id=self.codec.end, pad_token_id=self.pad, decoder_start_token_id=self.codec.prompt[0]
        )

    def generate(self, sources: list[list[int]], **options: Any) -> tuple[Any, Tensor]:
        inputs = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(self.model.device)
        prompts = torch.tensor([self.codec.prompt] * len(sources), device=self.model.device)
        limit = max(map(self.codec.output_limit, sources))
        return inputs, self.model.generate(**inputs, decoder_input_ids=prompts, max_new_tokens=limit, **options)

    def __call__(self, texts: list[str]) -> list[str]:
        """Greedy rewrites, in batches of like length."""
        sources = self.codec.sources(texts)
        outputs: dict[int, list[int]] = {}
        order = sorted(range(len(texts)), key=lambda index: len(sources[index]))
        for batch in (order[start : start + 128] for start in range(0, len(order), 128)):
            outputs |= dict(zip(batch, self.generate([sources[i] for i in batch])[1].tolist(), strict=True))
        return self.codec.decode([outputs[index] for index in range(len(texts))])


class StockStep(Transformers):
    """`generate`, a forward pass that encodes each source once, and fused AdamW."""

    def __init__(self, workload: Workload, dtype: torch.dtype, attention: str, lora: bool) -> None:
        super().__init__(workload, dtype, attention)
        if lora:
            settings = LoraConfig(r=Model().rank, target_modules=ADAPTED_MODULES)
            get_peft_model(self.model, settings, autocast_adapter_dtype=False).eval()
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self.weights, LEARNING_RATE, fused=True)

    def update(self, given: tuple[list[str], int]) -> dict[str, float]:
        texts, draws = given
        options = {"do_sample": True, "top_k": 0, "num_return_sequences": draws}
        inputs, sequences = self.generate(self.codec.sources(texts), **options)
        start = len(self.codec.prompt)
        targets = sequences[:, start:]
        rewards = torch.tensor([stand_in_reward(row) for row in targets.tolist()], device=targets.device)
        grouped = rewards.view(-1, draws if draws > 1 else len(texts))
        advantages = (grouped - grouped.mean(1, keepdim=True)).view(-1, 1)

        states = self.model.model.encoder(**inputs).last_hidden_state.repeat_interleave(draws, 0)
        logits = self.model(
            encoder_outputs=(states,),
            attention_mask=inputs["attention_mask"].repeat_interleave(draws, 0),
            decoder_input_ids=sequences[:, :-1],
            use_cache=False,
        ).logits
        labels = F.pad(targets, (start - 1, 0), value=self.pad)
        losses = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=self.pad, reduction="none")
        tokens = (targets != self.pad).sum()
        self.optimizer.zero_grad()
        ((losses.view_as(labels) * advantages).sum() / tokens).backward()
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        self.optimizer.step()
        return {"length": tokens.item() / len(targets)}


def stock_step(workload: Workload, dtype: torch.dtype, attention: str, lora: bool) -> Callable[[Any], Any]:
    return StockStep(workload, dtype, attention, lora).update


def convert_to_ctranslate2(workload: Workload, folder: Path) -> None:
    """In int8, with a vocabulary map that restricts its output as ours is restricted."""
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(workload.checkpoint)).convert(str(folder), quantization="int8")
    tokenizer = workload.stock()[1]
    shared = " ".join(tokenizer.convert_ids_to_tokens([tokenizer.bos_token_id, *workload.tokens]))
    own = "".join(f"{token}\t{token}\n" for token in tokenizer.get_vocab())
    (folder / "vmap.txt").write_text(f"\t{shared}\n{own}", encoding="utf-8")


class CTranslate2:
    def __init__(self, workload: Workload, folder: Path, workers: int, batch_size: int, restricted: bool) -> None:
        import ctranslate2

        model, self.tokenizer = workload.stock()
        self.codec, self.batch_size, self.restricted = Codec(self.tokenizer, model.config), batch_size, restricted
        threads = {"inter_threads": workers, "intra_threads": torch.get_num_threads() // workers}
        self.translator = ctranslate2.Translator(str(folder), model.device.type, compute_type="int8", **threads)

    def __call__(self, texts: list[str]) -> list[str]:
        sources, spell = self.codec.sources(texts), self.tokenizer.convert_ids_to_tokens
        results = self.translator.translate_batch(
            [spell(source) for source in sources],
            target_prefix=[spell(self.codec.prompt[1:])] * len(sources),
            beam_size=1,
            max_batch_size=self.batch_size,
            max_decoding_length=max(map(self.codec.output_limit, sources)),
            use_vmap=self.restricted,
        )
        return self.codec.decode([self.tokenizer.convert_tokens_to_ids(each.hypotheses[0]) for each in results])
