"""The method from end to end: pseudo-pairs, warm-up, reinforcement learning, distillation."""

from functools import partial
from pathlib import Path

from rlstyle.config import Fit
from rlstyle.dev import greedily, measure, rated
from rlstyle.errors import UserError
from rlstyle.files import read_json, write_json
from rlstyle.graded.cues import cued_pairs
from rlstyle.graded.grader import Grader
from rlstyle.job import Job, Scorers
from rlstyle.logbook import Log, dev_record
from rlstyle.mrrl.pairs import Pair, select_pairs, write_candidates
from rlstyle.mrrl.pseudo import PAIRS, make_pseudo_pairs
from rlstyle.mrrl.reinforce import reinforce
from rlstyle.policy.learner import Example
from rlstyle.progress import say
from rlstyle.stages import Stage, Summary
from rlstyle.storage import place_at
from rlstyle.watch import symptoms

MIN_PAIRS = 10


def train(job: Job, scorers: Scorers, judges: Scorers) -> Stage:
    """Run every stage, and return the one whose policies score best on dev data, by `judges`."""
    config = job.config
    models: list[Stage] = []

    def best() -> Stage:
        is_watched = not config.rewards.active_custom
        return max(models, key=lambda stage: (not (is_watched and symptoms(stage.summary)), stage.summary["score"]))

    def supervise(name: str, pairs: list[list[Pair]], settings: Fit) -> None:
        custom = {name: config.rewards.custom[name] for name in config.rewards.active_custom}
        judged_by = [scorers.inputs, judges.inputs, config.dev.sentences, [custom, job.outside] if custom else None]
        pairs = [each if target in job.targets else [] for target, each in enumerate(pairs)]
        inputs = [config.model, pairs, settings, judged_by]
        work = partial(_supervise, job=job, judges=judges, name=name, pairs=pairs, settings=settings)
        models.append(stage := job.train(name, inputs, work))
        # Rated outside the stage, which runs with other reward weights can then share.
        stage.summary.update(rated(stage.summary, config.rewards))
        if signs := symptoms(stage.summary):
            say(f"{name}: the policies may be cheating: {'; '.join(signs)}")
        job.log(Log(name, [dev_record(stage.summary)]))

    def improve(name: str, steps: int) -> None:
        if steps:
            inputs = [models[-1], config.rl.model_dump(exclude={"steps"}), steps, config.dev, job.reward_inputs()]
            work = partial(reinforce, job=job, judges=judges, name=name, start=models[-1], steps=steps)
            models.append(job.train(name, inputs, work))

    supervise("warmup", warmup_pairs(job, scorers), config.warmup)
    improve("rl", config.rl.steps)

    if config.distill.steps:
        chosen_by = [job.filter_inputs(), job.reward_inputs(), config.pairs.keep]
        inputs = [best(), config.distill.sentences, config.distill.candidates, chosen_by]
        teacher = job.stages.run("teacher", inputs, partial(_teach, job=job, teacher=best()), together=True)
        pairs = read_json(teacher.folder / PAIRS)
        if min(len(pairs[target]) for target in job.targets) < MIN_PAIRS:
            say(f"distill: skipped, because fewer than {MIN_PAIRS} rewrites in a direction passed the filter")
        else:
            supervise("distill", pairs, config.distill)
            improve("distill-rl", config.distill.rl_steps)
    return best()


def warmup_pairs(job: Job, scorers: Scorers) -> list[list[Pair]]:
    """Every pair teaches both directions."""
    pairs = list(job.corpus.pairs)
    if job.config.pairs.given == "join":
        to_first, to_second = read_json(make_pseudo_pairs(job, scorers).folder / PAIRS)
        pairs += [(y, x) for x, y in to_first] + [(x, y) for x, y in to_second]
    if len(pairs) < MIN_PAIRS and job.config.warmup.steps:
        raise UserError(
            f"only {len(pairs)} pairs are left to warm up on; "
            "lower filter.style_threshold or filter.content_threshold, or give more text"
        )
    return [[(second, first) for first, second in pairs], pairs]


def _supervise(folder: Path, job: Job, judges: Scorers, name: str, pairs: list[list[Pair]], settings: Fit) -> Summary:
    def examples(target: int) -> list[Example]:
        rows = pairs[target]
        if job.corpus.scores:
            grader = Grader(job.backbone, job.stages.done["grader"].folder)
            rows = rows + cued_pairs(rows, target, grader, job.stages.random)
        return job.backbone.codec.examples(rows)

    policies, losses = job.fit_policies(folder, name, examples, settings)
    measures, samples = measure(job, judges, greedily(policies))
    Log(name, losses, samples).write(place_at(folder))
    return measures


def _teach(folder: Path, job: Job, teacher: Stage) -> Summary:
    config, pairs = job.config, []
    for target, policy in enumerate(job.load_policies(teacher)):
        texts = job.sentences(1 - target, config.distill.sentences * (target in job.targets))
        seed, title = job.stages.seed_for(f"teacher {target}"), f"writing pairs ({job.corpus.styles[target]})"
        rewrites = write_candidates(
            policy.snapshot(), policy.codec.sources(texts), config.distill.candidates, seed, title
        )
        candidates = list(zip(texts, rewrites, strict=True))
        pairs.append(select_pairs(job.panel, candidates, target, config.filter, config.rewards, config.pairs.keep))
    write_json(folder / PAIRS, pairs, None)
    return {"kept": sum(map(len, pairs))}
