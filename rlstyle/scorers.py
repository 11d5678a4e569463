"""The stages that make the base model and the frozen scorers, and seat those on the panel."""

from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from rlstyle.config import TINY
from rlstyle.corpus import Corpus
from rlstyle.flow.bag import Bag
from rlstyle.flow.stages import make_autoencoder, make_flow
from rlstyle.graded.grader import train_grader
from rlstyle.guide import write_guide
from rlstyle.job import Job, Scorers
from rlstyle.logbook import Log
from rlstyle.mrrl.infill import infilling_examples
from rlstyle.mrrl.masking import openings
from rlstyle.mrrl.relation import find_relation
from rlstyle.mrrl.tagger import lexicon_tags
from rlstyle.policy.backbone import describe_backbone
from rlstyle.policy.learner import Example
from rlstyle.rewards.arae import train_arae
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.textcnn import StyleClassifier, train_classifier
from rlstyle.rewards.trigrams import count_trigrams
from rlstyle.stages import Stage, Summary
from rlstyle.storage import place_at, pulled
from rlstyle.tiny import make_tiny_bart, make_tiny_nli
from rlstyle.training import UNLABELLED

GRADED_SENTENCES = 300  # Of each style, to find where on the scale it lies.


def prepare_scorers(job: Job) -> Scorers:
    config, run = job.config, job.stages.run
    model, rewards = config.model, config.rewards

    def seat(*names: str) -> None:
        for name in names:
            if name in config.scorers:
                job.panel.add(name, job.catalogue.loader(name))

    if not (is_flow := config.method == "flow"):
        make_backbone(job, "backbone", [job.corpus])
    if rewards.nli_model == TINY:
        run("tiny-nli", [], partial(make_tiny_nli, texts=job.corpus.texts()))
    # What the user named loads first, so that a wrong name fails before any training.
    seat(*["naturalness"] * bool(rewards.language_model), "mis", "bleurt", *rewards.custom)

    base = make_autoencoder(job) if is_flow else job.stages.done["backbone"]
    lexicon = run("lexicon", [base], partial(_lexicon, job=job, base=base))
    classifier = run("classifier", [lexicon, config.classifier], partial(_classifier, job=job, lexicon=lexicon))
    inputs = [classifier, job.checkpoint_inputs("language_model")]
    if job.corpus.scores:
        inputs.append(run("grader", [base, model.precision], partial(_grader, job=job)))
    if rewards.meaning:
        asked = [classifier, rewards.meaning, job.checkpoint_inputs("nli_model")]
        inputs.append(run("relation", asked, partial(find_relation, job=job)))
    if "asr" in config.scorers:
        words, train = Lexicon.load(lexicon.folder), job.corpus.train
        run("arae", [lexicon, config.arae], partial(train_arae, lexicon=words, train=train, settings=config.arae))
    if "flow" in config.scorers:
        make_flow(job)
    if is_flow:
        texts = [*job.corpus.texts(), *job.corpus.unlabelled]
        run("trigrams", [job.outside.get(UNLABELLED)], partial(count_trigrams, texts=texts))
    seat("style", "content", "residue", "meaning", "asr", "flow")
    if not rewards.language_model:
        inputs.append(job.stages.done["trigrams"] if is_flow else make_infillers(job))
        seat("naturalness")
    return Scorers(job.panel, rewards.standing, inputs)


def make_backbone(job: Job, name: str, corpora: list[Corpus]) -> Stage:
    model, others = job.config.model, [each.digest() for each in corpora[1:]]
    inputs = [model.backbone, job.outside.get("model.backbone files"), model.language, model.vocabulary, *others]
    return job.stages.run(name, inputs, partial(_backbone, job=job, corpora=corpora))


def make_guide(job: Job) -> None:
    def work(folder: Path) -> Summary:
        nli = Nli(pulled(job.catalogue.nli())) if job.says_the_same else None
        is_opposed = "relation" in done and not job.says_the_same
        write_guide(folder, job.corpus, done["lexicon"].folder, done["classifier"].folder, nli, is_opposed)
        return {}

    done = job.stages.done
    job.stages.run("guide", [done.get(name) for name in ("classifier", "relation")], work)


def make_infillers(job: Job) -> Stage:
    config, lexicon = job.config, job.stages.done["lexicon"]
    inputs = [lexicon, config.model, config.infiller, config.tagger.lexicon_ratio, job.reopens]
    return job.stages.done.get("infillers") or job.train(
        "infillers", inputs, partial(_infillers, job=job, lexicon=lexicon)
    )


def _backbone(folder: Path, job: Job, corpora: list[Corpus]) -> Summary:
    model, texts = job.config.model, [text for corpus in corpora for text in corpus.texts()]
    with TemporaryDirectory() as scratch:
        if model.backbone == TINY:
            make_tiny_bart(Path(scratch), texts, job.stages.random)
        name = scratch if model.backbone == TINY else job.catalogue.locate(model.backbone)
        describe_backbone(folder, name, model.language, texts if model.vocabulary == "corpus" else None)
    return {}


def _lexicon(folder: Path, job: Job, base: Stage) -> Summary:
    lexicon = Lexicon.build(job.corpus.train, Bag(base.folder) if base.name == "autoencoder" else job.backbone.embed)
    lexicon.save(folder)
    return {"words": len(lexicon)}


def _classifier(folder: Path, job: Job, lexicon: Stage) -> Summary:
    lines = [split.texts() for split in job.corpus.dev]
    train_classifier(folder, Lexicon.load(lexicon.folder), job.corpus.train, lines, job.config.classifier)
    classifier = StyleClassifier(lexicon.folder, folder)
    return {"dev_accuracy": 100 * fmean(p > 0.5 for style in (0, 1) for p in classifier.of_texts(lines[style], style))}


def _grader(folder: Path, job: Job) -> Summary:
    piles = [job.sentences(style, GRADED_SENTENCES) for style in (0, 1)]
    return {"dev_spearman": train_grader(folder, job.backbone, job.corpus.scores, piles)}


def _infillers(folder: Path, job: Job, lexicon: Stage) -> Summary:
    settings, words = job.config.infiller, Lexicon.load(lexicon.folder)

    def examples(style: int) -> list[Example]:
        texts = job.sentences(style, max(1, settings.steps * settings.batch_size))
        tags = lexicon_tags(words, texts, style, job.config.tagger.lexicon_ratio)
        frames = [openings(text, words) if job.reopens else [] for text in texts]
        return infilling_examples(job.backbone.codec, texts, tags, frames, job.stages.random)

    _, losses = job.fit_policies(folder, "infiller", examples, settings)
    Log("infillers", losses).write(place_at(folder))
    return {}
