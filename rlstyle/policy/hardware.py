"""Which device and number format this machine is fastest in."""

from typing import Literal, get_args

import torch
from accelerate import PartialState

from rlstyle.errors import UserError, unknown

Precision = Literal["fp32", "bf16", "int8"]


def default_device() -> torch.device:
    device = PartialState().device
    return device if device.type == "cuda" else torch.device("cpu")


def cpu_has(*features: str) -> bool:
    """Whether an x86 processor has one of these, and PyTorch has oneDNN to use it. Arm computes in fp32."""
    capabilities = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(capabilities.get(feature) for feature in features)


def training_precision(device: torch.device) -> Precision:
    """bf16 where the hardware multiplies it natively; emulated, it is slower than fp32."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if cpu_has("avx512_bf16", "amx_bf16") else "fp32"


def inference_precision(device: torch.device) -> Precision:
    return "int8" if device.type == "cpu" and cpu_has("avx2") else training_precision(device)


def activation_dtype(precision: Precision) -> torch.dtype:
    """What the layers pass to one another. Between int8 products, it is the CPU's fastest float."""
    if precision == "int8":
        precision = training_precision(torch.device("cpu"))
    return torch.bfloat16 if precision == "bf16" else torch.float32


def supported(precision: Precision) -> Precision:
    device = default_device()
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    if precision != "fp32" and precision not in (training_precision(device), inference_precision(device)):
        raise UserError(f"this machine has no native {precision}; leave the precision unset")
    return precision
