"""The stages that the flow method and the flow reward share."""

from functools import partial
from pathlib import Path

from accelerate.utils import set_seed

from rlstyle.flow.autoencoder import Autoencoder
from rlstyle.flow.denoising import train_autoencoder
from rlstyle.flow.space import Space, train_space
from rlstyle.job import Job
from rlstyle.stages import Stage, Summary
from rlstyle.training import UNLABELLED

MOST_VECTORS = 40_000  # Of each style, and of the unlabelled text.


def make_autoencoder(job: Job) -> Stage:
    inputs = [job.config.autoencoder, job.config.model.precision, job.outside.get(UNLABELLED)]
    return job.stages.done.get("autoencoder") or job.train("autoencoder", inputs, partial(train_autoencoder, job=job))


def make_flow(job: Job) -> Stage:
    autoencoder = make_autoencoder(job)
    return job.stages.run("flow", [autoencoder, job.config.flow], partial(_flow, job=job, source=autoencoder))


def _flow(folder: Path, job: Job, source: Stage) -> Summary:
    autoencoder, settings = Autoencoder(source.folder), job.config.flow
    set_seed(job.stages.seed_for(f"flow {settings.seed}"))
    unlabelled = job.corpus.unlabelled if settings.pretraining else []
    piles = [job.sentences(style, MOST_VECTORS) for style in (0, 1)]
    piles.append(job.stages.random.sample(unlabelled, min(len(unlabelled), MOST_VECTORS)))
    *styles, others = map(autoencoder.bags, piles)
    train_space(folder, styles, others, settings)
    dev = [autoencoder.bags(split.texts()) for split in job.corpus.dev]
    return {"dev_accuracy": Space.load(folder).accuracy(dev)}
