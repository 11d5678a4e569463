"""The generator's two stages: rounds that visit every corpus, and then a check on the first one's dev text."""

from pathlib import Path
from random import Random
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from rlstyle.dev import greedily, measure
from rlstyle.job import Job, Scorers
from rlstyle.logbook import Log
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.learner import schedule
from rlstyle.process import release_memory
from rlstyle.progress import track
from rlstyle.stages import Stage, Summary
from rlstyle.storage import place_at
from rlstyle.styins.discriminator import discriminator
from rlstyle.styins.generator import Generator
from rlstyle.styins.model import ENCODER, GENERATOR, USUAL, load_encoder
from rlstyle.styins.update import Subject, Updater

ADVERSARY = "discriminator.safetensors"


def train_generator(
    folder: Path, job: Job, judges: Scorers, name: str, backbone: Backbone, subjects: list[Subject], start: Stage
) -> Summary:
    """It pretrains if `start` has no generator yet."""
    config, styles, is_new = job.config, job.corpus.all_styles, not (start.folder / GENERATOR).exists()
    rank = config.model.rank if config.model.tuning == "lora" else None
    generator = Generator(backbone, rank) if is_new else Generator.load(backbone, start.folder / GENERATOR)
    encoder, adversary = load_encoder(start.folder), discriminator(len(generator.style), len(styles))
    adversary.load_state_dict(load_file(job.stages.done["styles"].folder / ADVERSARY))
    rate = config.policy_rate((config.warmup if is_new else config.rl).learning_rate)
    updater = Updater(generator, encoder, adversary, rate)
    steps, step_on = (config.styins.pretraining, updater.pretrain) if is_new else (config.styins.steps, updater.update)

    parts: list[Any] = [encoder, adversary, updater.learner.optimizer, updater.encoding, updater.judging]
    state = job.stages.load_checkpoint(folder) or {"step": 0, "metrics": []}
    if state["step"]:
        generator.restore(state["weights"])
        for part, saved in zip(parts, state["parts"], strict=True):
            part.load_state_dict(saved)
    for step in track(range(state["step"] + 1, steps + 1), name, state["step"]):
        torch.manual_seed(seed := job.stages.seed_for(f"{name} {step}"))  # So a resumed run needs no random state.
        updater.set_rate(schedule(step - 1, steps))
        results = [each for subject in subjects for each in step_on(subject, Random(seed + subject.first))]
        state["metrics"] += [{"step": step, "to": to, **each} for to, each in zip(styles, results, strict=True)]
        if step % config.dev.every == 0:
            state |= {"step": step, "weights": generator.weights, "parts": [part.state_dict() for part in parts]}
            job.stages.save_checkpoint(folder, state)
            release_memory()

    usual = torch.stack([encoder(bank).detach() for subject in subjects for bank in subject.banks])
    generator.save(folder / GENERATOR)
    save_file(encoder.state_dict(), folder / ENCODER)
    save_file({"styles": usual}, folder / USUAL)

    def write(texts: list[str], target: int) -> tuple[list[str], list[list[int]] | None]:
        generator.steer(usual[target])
        return greedily([generator] * 2)(texts, target)

    measures, samples = measure(job, judges, write)
    Log(name, state["metrics"], samples).write(place_at(folder))
    return measures
