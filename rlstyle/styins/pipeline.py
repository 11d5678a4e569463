"""The method from end to end: each corpus's judges and pairs, the style encoder, and one generator for them all."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from rlstyle.config import Config
from rlstyle.corpus import Corpus
from rlstyle.data.tailor import tailored
from rlstyle.dev import rated
from rlstyle.job import Job, Scorers
from rlstyle.logbook import Log, dev_record
from rlstyle.mrrl.pairs import Pair
from rlstyle.mrrl.pipeline import warmup_pairs
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.features import Features
from rlstyle.progress import say, track
from rlstyle.rewards.content import ContentReward
from rlstyle.scorers import make_backbone, make_guide, prepare_scorers
from rlstyle.stages import Stage, Summary
from rlstyle.styins.detector import write_detector
from rlstyle.styins.discriminator import discriminator, pretrain
from rlstyle.styins.encoder import StyleEncoder
from rlstyle.styins.model import ENCODER, load_encoder
from rlstyle.styins.training import ADVERSARY, train_generator
from rlstyle.styins.update import Subject
from rlstyle.unify.baseline import lof_rates

BANKS = "features.safetensors"


def train(job: Job, scorers: Scorers, judges: Scorers) -> Stage:
    config, run, corpora = job.config, job.stages.run, job.corpus.corpora
    # The first corpus comes last, so that its scorers are the ones left on the panel.
    jobs, pairs = zip(*[_prepared(job, corpus) for corpus in corpora[::-1]][::-1], strict=True)
    guides = [each.stages.done["guide"] for each in jobs]
    shared = make_backbone(job, "shared-backbone", corpora)
    with torch.random.fork_rng([]):
        backbone = Backbone.load(shared.folder, config.model.precision)
    features = Features(backbone)

    inputs = [shared, config.model.precision, config.styins.sentences]
    stored = run("features", inputs, partial(_features, jobs=list(jobs), features=features))
    banks = [bank.float() for _, bank in sorted(load_file(stored.folder / BANKS).items())]
    folders = [guide.folder for guide in guides]
    run("detector", [stored, guides], lambda folder: write_detector(folder, corpora, folders, banks, features))
    stages = [run("styles", [stored], partial(_styles, banks=banks))]

    subjects = []
    for number, each in enumerate(jobs):
        content, own = ContentReward(each.stages.done["lexicon"].folder), banks[2 * number : 2 * number + 2]
        subjects.append(Subject(2 * number, each.config, each.corpus.train, pairs[number], own, content))
    warm = config.styins.model_dump(exclude={"steps", "cycle", "adversarial"})
    plan: dict[str, list[object]] = {"pretraining": [config.model, config.warmup, warm, list(pairs)]}
    plan |= {"adversarial": [config.rl, config.styins]} if config.styins.steps else {}
    for name, settings in plan.items():
        work = partial(train_generator, job=job, judges=judges, name=name, backbone=backbone, subjects=subjects)
        stage = job.train(name, [stages[-1], settings, judges.inputs, config.dev], partial(work, start=stages[-1]))
        stage.summary.update(rated(stage.summary, config.rewards) | _baseline(job, stage, features))
        job.log(Log(name, [dev_record(stage.summary)]))
        stages.append(stage)
    return max(stages[1:], key=lambda stage: stage.summary["score"])


def _prepared(job: Job, corpus: Corpus) -> tuple[Job, list[list[Pair]]]:
    """Its judges and pairs, as an MRRL run on it alone would make them."""
    say(f"preparing {' and '.join(corpus.styles)}")
    alone = {"method": "mrrl", "data": {}, "rewards": job.config.rewards.by_default().model_dump(exclude_defaults=True)}
    config = tailored(Config.model_validate(job.config.model_dump(exclude_defaults=True) | alone), corpus)[0]
    stages = replace(job.stages, corpus_digest=corpus.digest(), announce_reuse=False, done={})
    own = replace(job, config=config, corpus=corpus, stages=stages)
    scorers = prepare_scorers(own)
    make_guide(own)
    pairs = warmup_pairs(own, scorers)
    suffix = f" ({corpus.styles[1]})" * (corpus is not job.corpus)
    job.stages.done |= {name + suffix: stage for name, stage in stages.done.items()}
    return replace(own), pairs  # A copy has no backbone loaded.


def _features(folder: Path, jobs: list[Job], features: Features) -> Summary:
    piles = [job.sentences(style, job.config.styins.sentences) for job in jobs for style in (0, 1)]
    save_file({f"{n:03}": features(pile).half() for n, pile in enumerate(track(piles, "features"))}, folder / BANKS)
    return {}


def _styles(folder: Path, banks: list[Tensor]) -> Summary:
    encoder, adversary = StyleEncoder(banks[0].shape[1]), discriminator(banks[0].shape[1], len(banks))
    pretrain(encoder, adversary, banks)
    save_file(encoder.state_dict(), folder / ENCODER)
    save_file(adversary.state_dict(), folder / ADVERSARY)
    return {}


@torch.no_grad()
def _baseline(job: Job, stage: Stage, features: Features) -> dict[str, float]:
    """The paper's detector on the first corpus's dev text."""
    encoder = load_encoder(stage.folder)
    piles = [split.distinct()[: job.config.dev.sentences] for split in job.corpus.dev]
    return lof_rates([encoder.vectors(features(pile)).tolist() for pile in piles], job.config.lof)
