"""The stages that make the backbone and the frozen scorers, and seat those on the panel."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import torch

from rlstyle.config import TINY
from rlstyle.logbook import Log
from rlstyle.mrrl.infill import infilling_examples
from rlstyle.mrrl.job import Job, Scorers
from rlstyle.mrrl.tagger import lexicon_tags
from rlstyle.policy.backbone import describe_backbone
from rlstyle.policy.learner import Example
from rlstyle.rewards.arae import AdversarialSimilarity, train_arae
from rlstyle.rewards.bleurt import Bleurt
from rlstyle.rewards.content import ContentReward
from rlstyle.rewards.custom import CustomReward
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.rewards.mis import RoundTripReward
from rlstyle.rewards.naturalness import NaturalnessReward
from rlstyle.rewards.panel import Reward, RewardLoader
from rlstyle.rewards.textcnn import StyleClassifier, train_classifier
from rlstyle.stages import Stage, Summary
from rlstyle.storage import place_at
from rlstyle.tiny import make_tiny_bart, make_tiny_nli


def prepare_scorers(job: Job) -> Scorers:
    def add(name: str, make: Callable[..., Reward], *arguments: Hashable) -> None:
        job.panel.add(name, RewardLoader(make, arguments))

    config, run = job.config, job.stages.run
    model, rewards = config.model, config.rewards
    checkpoint = [model.backbone, job.outside.get("model.backbone files"), model.language, model.vocabulary]
    backbone = run("backbone", checkpoint, partial(_backbone, job=job))

    # Checkpoints named by the user load first, so that a wrong name fails before any training.
    if "mis" in rewards.active:
        tiny = rewards.nli_model == TINY and run("tiny-nli", [], partial(make_tiny_nli, texts=job.corpus.texts()))
        mis = rewards.mis_checkpoint and job.locate(rewards.mis_checkpoint)
        add("mis", RoundTripReward, mis, tiny.place if tiny else job.locate(rewards.nli_model))
    if config.filter.content_scorer == "bleurt":
        add("bleurt", Bleurt, job.locate(rewards.bleurt_checkpoint))
    for name in rewards.active_custom:
        add(name, CustomReward, rewards.custom[name], job.working_folder, tuple(job.corpus.styles))

    lexicon = run("lexicon", [backbone], partial(_lexicon, job=job))
    add("content", ContentReward, lexicon.place)
    classifier = run("classifier", [lexicon, config.classifier], partial(_classifier, job=job, lexicon=lexicon))
    add("style", StyleClassifier, lexicon.place, classifier.place)
    if "asr" in rewards.active:
        words, train = Lexicon.load(lexicon.folder), job.corpus.train
        arae = run(
            "arae", [lexicon, config.arae], partial(train_arae, lexicon=words, train=train, settings=config.arae)
        )
        add("asr", AdversarialSimilarity, lexicon.place, arae.place)
    inputs = [lexicon, model, config.infiller, config.tagger.lexicon_ratio]
    infillers = job.train("infillers", inputs, partial(_infillers, job=job, lexicon=lexicon))
    add("naturalness", NaturalnessReward, backbone.place, infillers.place, model.precision)
    return Scorers(job.panel, [classifier, infillers])


def _backbone(folder: Path, job: Job) -> Summary:
    model, texts = job.config.model, job.corpus.texts()
    with TemporaryDirectory() as scratch:
        if model.backbone == TINY:
            make_tiny_bart(Path(scratch), texts, job.stages.random)
        name = scratch if model.backbone == TINY else job.locate(model.backbone)
        describe_backbone(folder, name, model.language, texts if model.vocabulary == "corpus" else None)
    return {}


def _lexicon(folder: Path, job: Job) -> Summary:
    def embed(words: list[str]) -> torch.Tensor:
        table = job.backbone.model.get_input_embeddings().weight.cpu()
        return torch.stack([table[tokens].sum(0) for tokens in job.backbone.codec.tokenise(words)])

    lexicon = Lexicon.build(job.corpus.train, embed)
    lexicon.save(folder)
    return {"words": len(lexicon)}


def _classifier(folder: Path, job: Job, lexicon: Stage) -> Summary:
    train_classifier(folder, Lexicon.load(lexicon.folder), job.corpus.train, job.config.classifier)
    classifier = StyleClassifier(lexicon.folder, folder)
    lines = [[line for line in split.lines if line] for split in job.corpus.dev]
    return {"dev_accuracy": 100 * fmean(p > 0.5 for style in (0, 1) for p in classifier.of_texts(lines[style], style))}


def _infillers(folder: Path, job: Job, lexicon: Stage) -> Summary:
    settings, words = job.config.infiller, Lexicon.load(lexicon.folder)

    def examples(style: int) -> list[Example]:
        texts = job.sentences(style, max(1, settings.steps * settings.batch_size))
        tags = lexicon_tags(words, texts, style, job.config.tagger.lexicon_ratio)
        return infilling_examples(job.backbone.codec, texts, tags, job.stages.random)

    _, losses = job.fit_policies(folder, "infiller", examples, settings)
    Log("infillers", losses).write(place_at(folder))
    return {}
