"""The reinforcement learning loop: update, check on dev data, keep the best, and be ready to resume."""

import random
import time
from pathlib import Path
from typing import Any

from rlstyle.dev import greedily, measure, rated
from rlstyle.job import Job, Scorers, save_policies
from rlstyle.logbook import Log, dev_record
from rlstyle.mrrl.pairs import Pair
from rlstyle.mrrl.prompts import draw_prompts
from rlstyle.mrrl.rehearsal import triage
from rlstyle.mrrl.update import Updater
from rlstyle.policy.learner import Learner
from rlstyle.process import release_memory
from rlstyle.progress import say, track
from rlstyle.stages import Stage, Summary
from rlstyle.storage import place_at
from rlstyle.watch import symptoms

FINAL_RATE = 0.1  # Of the first. At a constant rate, dev accuracy swings by ten points between checks.


def reinforce(folder: Path, job: Job, judges: Scorers, name: str, start: Stage, steps: int) -> Summary:
    config, corpus = job.config, job.corpus
    policies, styles = job.load_policies(start), [corpus.styles[target] for target in job.targets]
    rehearses = config.rl.rehearsal and config.rewards.is_product  # Another reward must have its say on every source.
    starts = [policy.snapshot() for policy in policies] if config.rl.kl or rehearses else []
    learners = [Learner(policy, config.policy_rate(config.rl.learning_rate)) for policy in policies]
    updater = Updater(learners, starts if config.rl.kl else [], job.panel, config.rewards, config.rl)

    state: dict[str, Any] = {"step": 0, "metrics": [], "samples": [], "best": None}
    if checkpoint := job.stages.load_checkpoint(folder):
        state = checkpoint
        for learner, (weights, moments) in zip(learners, state["learners"], strict=True):
            learner.policy.restore(weights)
            learner.optimizer.load_state_dict(moments)
    history = Log(name, state["metrics"], state["samples"])
    job.log(history)

    for step in track(range(state["step"] + 1, steps + 1), name, state["step"]):
        # All chance follows from the step's number, so a resumed run needs no random state.
        seed, started = job.stages.seed_for(f"{name} {step}"), time.perf_counter()
        prompts = [draw_prompts(config, corpus, target, random.Random(seed + target)) for target in (0, 1)]
        rehearsed: list[list[Pair]] = [[], []]
        for target in job.targets if rehearses else []:
            prompts[target], rehearsed[target] = triage(prompts[target], starts[target], job.panel, target)
        for learner in learners:
            learner.set_rate(1 - (1 - FINAL_RATE) * (step - 1) / steps)
        results = updater.update(prompts, (seed,), rehearsed)
        seconds = (time.perf_counter() - started) / len(styles)
        drawn = sum(map(len, prompts)) * config.rl.samples / len(styles)
        speed = {"seconds": seconds, "throughput": drawn / seconds}
        records = [{"step": step, "to": to, **each, **speed} for to, each in zip(styles, results, strict=True)]
        history.metrics.extend(records)
        job.log(Log(name, records))

        if step % config.dev.every == 0 or step == steps:
            measures, samples = measure(job, judges, greedily(policies))
            scores = rated(measures, config.rewards)
            if signs := symptoms(scores, history.metrics, start.summary["quality"]):
                say(f"{name}, update {step}: the policies may be cheating: {'; '.join(signs)}")
            history.metrics.append({"step": step, **dev_record(scores)})
            history.samples.extend({"step": step, **sample} for sample in samples)
            is_eligible = not signs or config.rewards.active_custom  # A user's own reward may ask for just that.
            if is_eligible and (state["best"] is None or scores["score"] > state["best"]["score"]):
                state["best"] = {"step": step, **scores}
                state["best_weights"] = [{k: w.detach().clone() for k, w in p.weights.items()} for p in policies]
            state |= {"step": step, "learners": [(e.policy.weights, e.optimizer.state_dict()) for e in learners]}
            job.stages.save_checkpoint(folder, state)
            release_memory()  # Batches of ever new shapes leave holes in the heap.
            job.log(Log(name, history.metrics[-1:], history.samples[-len(samples) :]))

    history.write(place_at(folder))
    if state["best"] is None:
        say(f"{name}: no check was sound, so the policies of {start.name} are kept")
        save_policies(folder, job.load_policies(start))
        return start.summary | {"step": 0}
    for policy, weights in zip(policies, state["best_weights"], strict=True):
        policy.restore(weights)
    save_policies(folder, policies)
    return state["best"]
