"""A frozen causal language model, on this machine's device and in its precision."""

from transformers import AutoModelForCausalLM, AutoTokenizer

from rlstyle.policy.hardware import activation_dtype, default_device, training_precision
from rlstyle.pretrained import load_pretrained


class LanguageModel:
    def __init__(self, name: str) -> None:
        self.device = default_device()
        self.tokenizer = load_pretrained(AutoTokenizer, name)
        dtype = activation_dtype(training_precision(self.device))
        self.model = load_pretrained(AutoModelForCausalLM, name, dtype=dtype).to(self.device).eval()
