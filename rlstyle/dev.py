"""How good a model is on dev data, by the run's own scorers. `evaluate` has other judges."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from rlstyle import team
from rlstyle.config import Rewards
from rlstyle.evaluation.bleu import bleu
from rlstyle.job import Job, Scorers
from rlstyle.logbook import Record
from rlstyle.mrrl.prompts import Prompt
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.rewards.panel import Rollouts
from rlstyle.watch import variety
from rlstyle.words import too_long

SAMPLES_KEPT = 8
USUAL_SENTENCES = 2000


Write = Callable[[list[str], int], tuple[list[str], list[list[int]] | None]]  # Rewrites into a style, and their tokens.


def greedily(policies: Sequence[Seq2Seq]) -> Write:
    def write(sources: list[str], target: int) -> tuple[list[str], list[list[int]]]:
        codec = policies[target].codec
        ids = policies[target].greedy(codec.sources(sources))
        return codec.decode(ids), ids

    return write


def measure(job: Job, judges: Scorers, write: Write) -> tuple[dict[str, float], list[Record]]:
    """Measures that no weight enters, and a few rewrites to read."""

    def judged(target: int, prompts: Sequence[Prompt]) -> list[tuple[str, dict[str, float]]]:
        outputs, ids = write(sources := [prompt.text for prompt in prompts], target)
        rollouts = Rollouts(sources, outputs, target, None, ids, [prompt.reference for prompt in prompts])
        scores = judges.panel.score(judges.names, rollouts)
        # Under their own prefix, so that a reward called "bleu" cannot pass for that measure.
        scores |= {f"reward/{n}": v for n, v in job.panel.score(job.config.rewards.active_custom, rollouts).items()}
        return [(y, {name: values[row] for name, values in scores.items()}) for row, y in enumerate(rollouts.outputs)]

    results, references, samples, varieties = [], [], [], []
    for target in job.targets:
        style, split = job.corpus.styles[target], job.corpus.dev[1 - target]
        usable = [row for row in split.filled() if not too_long(split.lines[row], job.config.data.max_words)]
        rows = random.Random(0).sample(usable, min(len(usable), job.config.dev.sentences))
        sources = [split.lines[row] for row in rows]
        is_paired = job.config.pairs.given == "replace" and all(split.references[row] for row in rows)
        prompts = [Prompt(split.lines[row], split.references[row][0] if is_paired else "") for row in rows]
        results += (found := team.spread(partial(judged, target), prompts))
        varieties.append(variety(sources, [y for y, _ in found], job.corpus.train[target][:USUAL_SENTENCES]))
        references += [split.references[row] or [split.lines[row]] for row in rows]
        samples += [
            {"to": style, "source": x, "rewrite": y} for x, (y, _) in zip(sources[:SAMPLES_KEPT], found, strict=False)
        ]

    outputs, scores = zip(*results, strict=True)
    means = {name: fmean(row[name] for row in scores) for name in scores[0]}
    accuracy = 100 * fmean(row["style"] > 0.5 for row in scores)
    worst = {name: pick(each[name] for each in varieties) for name, pick in (("opening", max), ("diversity", min))}
    return {"accuracy": accuracy, "bleu": bleu(list(outputs), references), **means, **worst}, samples


def rated(measures: dict[str, float], rewards: Rewards) -> dict[str, float]:
    """The measures with their "quality", which ranks trials, and their "score", which picks a run's model."""
    soundness = measures["bleu"] / 100 * measures["naturalness"] * measures.get("meaning", 1)
    quality = measures["accuracy"] * soundness**0.5
    score = quality + 100 * sum(weight * measures[f"reward/{name}"] for name, weight in rewards.active_custom.items())
    return measures | {"score": score, "quality": quality}
