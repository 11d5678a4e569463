"""The reinforcement learning loop: update, check on dev data, keep the best, and be ready to resume."""

import random
import time
from pathlib import Path
from typing import Any

import torch

from rlstyle.files import replacing
from rlstyle.mrrl.dev import assess
from rlstyle.mrrl.job import Job, save_policies
from rlstyle.mrrl.update import Updater
from rlstyle.policy.learner import Learner
from rlstyle.progress import track
from rlstyle.stages import Stage, Summary

CHECKPOINT = "checkpoint.pt"
FINAL_RATE = 0.1  # Of the first. At a constant rate, dev accuracy swings by ten points between checks.


def reinforce(folder: Path, job: Job, name: str, start: Stage, steps: int) -> Summary:
    config, corpus = job.config, job.corpus
    policies = job.load_policies(start)
    references = [policy.snapshot() for policy in policies] if config.rl.kl else []
    learners = [Learner(policy, config.policy_rate(config.rl.learning_rate)) for policy in policies]
    updater = Updater(learners, references, job.panel, config.rewards, config.rl)

    state: dict[str, Any] = {"step": 0, "metrics": [], "samples": [], "best": None}
    if (folder / CHECKPOINT).exists():
        state = torch.load(folder / CHECKPOINT, map_location="cpu", weights_only=True)
        for learner, (weights, moments) in zip(learners, state["learners"], strict=True):
            learner.policy.restore(weights)
            learner.optimizer.load_state_dict(moments)

    for step in track(range(state["step"] + 1, steps + 1), name, state["step"]):
        # All chance follows from the step's number, so a resumed run needs no random state.
        seed, started = job.stages.seed_for(f"{name} {step}"), time.perf_counter()
        texts = [random.Random(seed).choices(corpus.train[1 - target], k=config.rl.sources) for target in (0, 1)]
        for learner in learners:
            learner.set_rate(1 - (1 - FINAL_RATE) * (step - 1) / steps)
        results = updater.update(texts, (seed,))
        seconds = (time.perf_counter() - started) / 2
        for style, metrics in zip(corpus.styles, results, strict=True):
            state["metrics"].append({"step": step, "to": style, **metrics, "seconds": seconds})

        if step % config.dev.every == 0 or step == steps:
            scores, samples = assess(job, policies)
            state["metrics"].append({"step": step, **{f"dev/{key}": value for key, value in scores.items()}})
            state["samples"] += [{"step": step, **sample} for sample in samples]
            if state["best"] is None or scores["score"] > state["best"]["score"]:
                state["best"] = {"step": step, **scores}
                state["best_weights"] = [{k: w.detach().clone() for k, w in p.weights.items()} for p in policies]
            state |= {"step": step, "learners": [(e.policy.weights, e.optimizer.state_dict()) for e in learners]}
            with replacing(folder / CHECKPOINT) as scratch:
                torch.save(state, scratch)
            job.write_logs(folder, state["metrics"], state["samples"])

    for policy, weights in zip(policies, state["best_weights"], strict=True):
        policy.restore(weights)
    save_policies(folder, policies)
    job.write_logs(folder, state["metrics"], state["samples"])
    (folder / CHECKPOINT).unlink()
    return state["best"]
