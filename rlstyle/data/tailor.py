"""Settings that follow from the text. docs/settings.md gives the rules."""

import math
from statistics import fmean, median, quantiles
from typing import Any

from rlstyle.config import PRESETS, Config
from rlstyle.corpus import Corpus
from rlstyle.data.leanings import word_leanings
from rlstyle.recipes import configured, flatten
from rlstyle.words import words

LINES_READ = 20_000  # Of each style.
USUAL_WORDS = 14
ENGLISH = frozenset(["the", "and", "of", "to", "you", "is", "it", "that", "this", "with", "for", "not", "are", "have"])
LEAST_ENGLISH = 0.05  # The share of those words. English prose has 0.12 or more.
SUBTLE = 0.8  # Accuracy, under which a classifier is easily led by a stock phrase, so it must be very sure.
FOR_SUBTLE_STYLES = {
    "infiller.steps": 160,
    "rewards.weights.style": 4,
    "rewards.weights.content": 0.8,
    "rewards.weights.meaning": 1.5,
    "rl.relative": True,
    "rl.fair_share": 0.16,
    "rl.steps": 90,
    "rl.samples": 6,
    "rl.temperature": 0.8,
    "rl.learning_rate": 3e-4,
    "rl.kl": 0.007,
    "dev.every": 30,
}


def tailored(config: Config, corpus: Corpus) -> tuple[Config, dict[str, Any]]:
    """The config with settings for this text wherever the user gave none, and those that differ from the defaults."""
    given, present = flatten(config.model_dump(exclude_unset=True)), flatten(config.model_dump())
    derived = _derive(config, corpus)
    changes = {key: value for key, value in derived.items() if key not in given and present.get(key) != value}
    return configured(config.model_dump(), list(changes.items())), changes


def _derive(config: Config, corpus: Corpus) -> dict[str, Any]:
    train = [lines[:: 1 + len(lines) // LINES_READ] for lines in corpus.train]
    rows = [[words(line) for line in lines] for lines in train]
    settings = _for_mrrl(config, corpus, train, rows) if config.method == "mrrl" else {}
    if fmean(word in ENGLISH for row in rows[0] + rows[1] for word in row) < LEAST_ENGLISH:
        # The default models read only English.
        settings |= dict.fromkeys(["rewards.language_model", "rewards.meaning"])
        settings |= dict.fromkeys(["evaluation.fluency_model", "evaluation.meaning_model"])
    return settings


def _for_mrrl(config: Config, corpus: Corpus, train: list[list[str]], rows: list[list[list[str]]]) -> dict[str, Any]:
    leanings = word_leanings(train)

    def evidence(row: list[str], style: int) -> list[float]:
        return [leanings.get(word, 0) * (1 if style else -1) for word in dict.fromkeys(row)]

    # Naive Bayes, with its border halfway between the styles.
    low, high = ([sum(evidence(words(line), 1)) for line in split.texts()] for split in corpus.dev)
    border = (median(low) + median(high)) / 2
    accuracy = (fmean(score < border for score in low) + fmean(score > border for score in high)) / 2
    clearest = [max(evidence(row, style)) for style in (0, 1) for row in rows[style]]
    share = _within(USUAL_WORDS / fmean(map(len, rows[0] + rows[1])), 0.5, 1)  # Longer sentences, fewer of them.

    settings: dict[str, Any] = {
        "tagger.lexicon_ratio": round(_within(math.exp(quantiles(clearest, n=3)[0]), 1.5, 5), 1),
        "filter.style_threshold": round(_within(accuracy - 0.05, 0.6, 0.9), 2),
        "pairs.sentences": int(round(share * config.pairs.sentences, -2)),
        "dev.sentences": int(round(share * config.dev.sentences, -1)),
        "rl.sources": max(config.learners, round(share * config.rl.sources)),
    }
    for name in ("infiller", "warmup", "distill"):
        settings[f"{name}.batch_size"] = max(config.learners, round(share * getattr(config, name).batch_size))
    if config.rewards.preset == "default" and accuracy < SUBTLE:
        settings |= FOR_SUBTLE_STYLES | {"rl.sources": max(config.learners, round(1.25 * share * config.rl.sources))}
    elif config.rewards.preset == "default" and accuracy < 0.9:
        # A classifier that is seldom sure moves little with each edit, so its say is raised.
        more = 10 * (0.9 - accuracy)
        settings |= {f"rewards.weights.{n}": round(PRESETS["default"][1][n] + more, 1) for n in ("style", "residue")}
        settings["rl.relative"] = True
    if corpus.scores:
        # Any move along the scale is worth learning, and a clause need not reach the other style.
        settings |= {"filter.style_threshold": 0.55, "rewards.weights.residue": 0}
    return settings


def _within(value: float, low: float, high: float) -> float:
    return min(high, max(low, value))
