"""A run as plain transformers folders, one for each direction."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from transformers import GenerationConfig

from rlstyle.errors import UserError
from rlstyle.files import read_json, write_json, write_text
from rlstyle.guide import Guide
from rlstyle.policy.backbone import DESCRIPTION, Backbone
from rlstyle.policy.policy import Policy
from rlstyle.run import Run, policy_file


def export(run: Run, destination: Path) -> list[Path]:
    folders = [destination / ("to-" + re.sub(r"[^\w.-]+", "-", style)) for style in run.written]
    for folder in folders:
        if folder.exists() or folders.count(folder) > 1:
            raise UserError(f"{folder} exists already; choose another folder")
    backbone = Backbone.load(run.model)
    codec, tokenizer = backbone.codec, backbone.codec.tokenizer
    for style, folder in zip(run.written, folders, strict=True):
        target, scratch = run.manifest()["styles"].index(style), folder.with_name(f".{folder.name}.partial")
        model = Policy.load(backbone, policy_file(run.model, target)).merged_model()
        model.generation_config = GenerationConfig(
            decoder_start_token_id=codec.prompt[0],
            forced_bos_token_id=next(iter(codec.prompt[1:]), None),
            eos_token_id=codec.end,
            pad_token_id=tokenizer.pad_token_id,
            suppress_tokens=sorted(codec.special - set(codec.prompt[1:])),
            max_new_tokens=min(256, codec.max_positions - 1),
        )
        model.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        write_json(scratch / "output_tokens.json", sorted({*backbone.vocabulary.tokens}), None)
        write_text(scratch / "README.md", _card(run, backbone, target))
        scratch.rename(folder)
    return folders


def _card(run: Run, backbone: Backbone, target: int) -> str:
    manifest, habits = run.manifest(), Guide.of(run, lambda: backbone).habits
    base, scores = read_json(run.model / DESCRIPTION)["name"], manifest["stages"][manifest["best"]]
    form = ["lower-cased"] * habits.is_lower_cased + ["with spaces around punctuation"] * habits.is_tokenised
    return Template(files(__package__).joinpath("model_card.md").read_text(encoding="utf-8")).substitute(
        base=f"base_model: {base}\n" if base else "",
        source=manifest["styles"][1 - target],
        target=manifest["styles"][target],
        form=", ".join([f"of up to about {habits.max_words} words and punctuation marks", *form]),
        accuracy=f"{scores['accuracy']:.1f}",
        bleu=f"{scores['bleu']:.1f}",
    )
