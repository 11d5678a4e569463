"""How good two policies are on dev data, by the run's own scorers. `evaluate` has other judges."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from rlstyle.corpus import too_long
from rlstyle.evaluation.bleu import bleu
from rlstyle.mrrl.job import Job
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.rewards.panel import Rollouts

SCORERS = ("style", "content", "naturalness")
SAMPLES_KEPT = 8


def assess(job: Job, policies: Sequence[Seq2Seq]) -> tuple[dict[str, float], list[dict[str, str]]]:
    """Scores, of which "score" picks the best checkpoint, and a few rewrites to read."""
    rewards = job.config.rewards
    custom = {name: weight for name, weight in rewards.active.items() if name in rewards.custom}
    scores: dict[str, list[float]] = defaultdict(list)
    outputs, references, samples = [], [], []
    for target, policy in enumerate(policies):
        split = job.corpus.dev[1 - target]
        usable = [row for row in split.filled() if not too_long(split.lines[row], job.config.data.max_words)]
        rows = random.Random(0).sample(usable, min(len(usable), job.config.dev.sentences))
        sources = [split.lines[row] for row in rows]
        ids = policy.greedy(policy.codec.sources(sources))
        rewrites = policy.codec.decode(ids)
        for name, values in job.panel.score(
            [*SCORERS, *custom], Rollouts(sources, rewrites, target, None, ids)
        ).items():
            scores[name] += values
        outputs += rewrites
        references += [split.references[row] or [split.lines[row]] for row in rows]
        shown = list(zip(sources, rewrites, strict=True))[:SAMPLES_KEPT]
        samples += [{"to": job.corpus.styles[target], "source": x, "rewrite": y} for x, y in shown]

    means = {name: fmean(values) for name, values in scores.items()}
    accuracy, overlap = 100 * fmean(p > 0.5 for p in scores["style"]), bleu(outputs, references)
    quality = accuracy * (overlap / 100 * means["naturalness"]) ** 0.5
    score = quality + 100 * sum(weight * means[name] for name, weight in custom.items())
    return {"score": float(score), "accuracy": accuracy, "bleu": overlap, **means}, samples
