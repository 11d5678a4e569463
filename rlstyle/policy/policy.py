"""A trainable model for one direction: a LoRA adapter on the shared backbone, or a fully tuned copy of it."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import load_file, save
from torch import Tensor

from rlstyle.files import write_bytes
from rlstyle.policy.assembly import assemble, assemble_head, joined, trainable_linear
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision, activation_dtype
from rlstyle.policy.linear import AdaptedLinear, constant_linear
from rlstyle.policy.network import Network
from rlstyle.policy.seq2seq import Seq2Seq

ADAPTED_MODULES = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
LORA_SCALE = 2


class Policy(Seq2Seq):
    """`rank` is the adapter's, or None to tune every weight. Dropout is never applied."""

    def __init__(self, backbone: Backbone, rank: int | None) -> None:
        super().__init__(backbone)
        self.rank = rank
        if rank is None:
            self.model = copy.deepcopy(backbone.model).requires_grad_(True)
        else:
            # Own modules around shared tensors: each policy has one adapter, so none is ever switched off by mistake.
            shared = [*backbone.model.parameters(), *backbone.model.buffers()]
            shell = copy.deepcopy(backbone.model, {id(tensor): tensor for tensor in shared})
            lora = LoraConfig(r=rank, lora_alpha=LORA_SCALE * rank, target_modules=ADAPTED_MODULES)
            self.model = inject_adapter_in_model(lora, shell).eval()
        self.weights = {name: w for name, w in self.model.named_parameters() if w.requires_grad}

    @classmethod
    def load(cls, backbone: Backbone, file: Path) -> Self:
        weights = load_file(file)
        policy = cls(backbone, next((len(w) for name, w in weights.items() if "lora_A" in name), None))
        policy.restore(weights)
        return policy

    def save(self, file: Path) -> None:
        write_bytes(file, save({name: weight.detach() for name, weight in self.weights.items()}))

    @torch.no_grad()
    def restore(self, weights: dict[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(weights[name])

    @torch.no_grad()
    def merged_model(self) -> Any:
        """A plain transformers model with the present weights."""
        model = copy.deepcopy(self.backbone.model if self.rank else self.model)
        for name, module in self.model.named_modules():
            if hasattr(module, "lora_A"):
                model.get_submodule(name).weight.copy_(_merged([module])[0])
        return model

    def network(self) -> Network:
        dtype = self.backbone.dtype
        if self.rank is None:
            linear = partial(trainable_linear, dtype=dtype)
            head = assemble_head(self.model, self.backbone.vocabulary, linear)
            return assemble(self.model, head, lambda modules: linear(*_merged(modules)), dtype)
        return assemble(self.model, self.backbone.head, self._adapted, dtype)

    def sampling_network(self) -> Network:
        if self.rank is None:
            return self.network()
        backbone = self.backbone
        return assemble(self.model, backbone.head, self._adapted, backbone.dtype, lambda m: self._adapted(m).merged())

    def _adapted(self, modules: Sequence[Any]) -> AdaptedLinear:
        down = joined([module.lora_A.default.weight for module in modules])
        ups = [module.lora_B.default.weight for module in modules]
        up = ups[0] if len(ups) == 1 else torch.block_diag(*ups)
        dtype = self.backbone.dtype
        return AdaptedLinear(self.backbone.fuse(modules), down.to(dtype), up.to(dtype), LORA_SCALE)

    @torch.no_grad()
    def snapshot(self, precision: Precision | None = None) -> Snapshot:
        """The present weights, merged and frozen, which is faster for bulk work."""
        precision = precision or self.backbone.precision
        model = self.model if self.rank else copy.deepcopy(self.model).requires_grad_(False)
        linear = partial(constant_linear, precision=precision)
        head = assemble_head(model, self.backbone.vocabulary, linear)
        network = assemble(model, head, lambda modules: linear(*_merged(modules)), activation_dtype(precision))
        return Snapshot(self.backbone, network)


class Snapshot(Seq2Seq):
    def __init__(self, backbone: Backbone, network: Network) -> None:
        super().__init__(backbone)
        self._network = network

    def network(self) -> Network:
        return self._network


def _merged(modules: Sequence[Any]) -> tuple[Tensor, Tensor]:
    def weight(module: Any) -> Tensor:
        if not hasattr(module, "lora_A"):
            return module.weight
        return torch.addmm(module.weight, module.lora_B.default.weight, module.lora_A.default.weight, alpha=LORA_SCALE)

    return joined([weight(module) for module in modules]), joined([module.bias for module in modules])
