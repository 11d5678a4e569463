"""Running a frozen transformers model in int8."""

import torch
from torch import Tensor, nn

from rlstyle.policy.hardware import inference_precision
from rlstyle.policy.linear import QuantisedLinear


class _Quantised(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
        self.product = QuantisedLinear(layer.weight, bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x.flatten(0, -2)).unflatten(0, x.shape[:-1])


def quicken(model: nn.Module, spared: tuple[str, ...] = ()) -> None:
    """Multiply in int8 where that is fastest, but for layers whose names end so. The model can no longer be saved."""
    if inference_precision(next(model.parameters()).device) == "int8":
        for name, module in list(model.named_modules()):
            if isinstance(module, nn.Linear) and not name.endswith(spared):
                model.set_submodule(name, _Quantised(module))
