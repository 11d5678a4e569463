"""What tells a StyIns model which corpus a text is like, and each sentence's place between that corpus's styles."""

import math
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from rlstyle.corpus import Corpus
from rlstyle.files import read_json, write_json, write_text
from rlstyle.guide import HABITS, Guide, calibrate
from rlstyle.policy.features import Features
from rlstyle.styins.marks import marked_words
from rlstyle.unify.strays import stray_alarm
from rlstyle.words import words

PROBES, FREQUENCIES = "probes.safetensors", "frequencies.json"
PENALTIES = (3, 1, 0.3, 0.1, 0.03)  # Times each feature's variance.
COMMON_WORDS, RARE = 3000, 2e-5


@dataclass(frozen=True)
class Probe:
    """Log-odds that the backbone's features add to those of a corpus's TextCNN."""

    features: Features
    slopes: Tensor

    def __call__(self, texts: Sequence[str]) -> list[float]:
        return (self.features(texts) @ self.slopes).tolist() if texts else []


class Atlas:
    def __init__(self, folder: Path) -> None:
        self.frequencies: list[dict[str, float]] = read_json(folder / FREQUENCIES)

    def nearest(self, texts: Sequence[str]) -> int:
        """The corpus in which the texts' words are likeliest."""
        counts = Counter(word for text in texts for word in words(text))
        fits = [sum(n * math.log(each.get(w, 0) + RARE) for w, n in counts.items()) for each in self.frequencies]
        return fits.index(max(fits))


def load_guides(folder: Path, features: Features) -> list[Guide]:
    """Each watches the others whose styles are opposite, as praise and blame are: no rewrite may turn those round."""
    probes = load_file(folder / PROBES)["slopes"]
    guides = [Guide.load(folder / f"guide-{number}") for number in range(len(probes))]
    opposed = [each.classifier for each in guides if each.habits.is_opposed and each.classifier]
    return [
        replace(guide, probe=Probe(features, slopes), watched=[each for each in opposed if each != guide.classifier])
        for guide, slopes in zip(guides, probes, strict=True)
    ]


def write_detector(
    folder: Path, corpora: Sequence[Corpus], guides: Sequence[Path], banks: Sequence[Tensor], features: Features
) -> dict[str, float]:
    probes, summary, frequencies = [], {}, [_frequencies(corpus) for corpus in corpora]
    marked = marked_words(features.backbone, corpora, frequencies)
    alarm = max(stray_alarm(corpus.train, marked) for corpus in corpora)
    for number, (corpus, source) in enumerate(zip(corpora, guides, strict=True)):
        home = shutil.copytree(source, folder / f"guide-{number}", dirs_exist_ok=True)
        guide, dev = Guide.load(home), [split.texts() for split in corpus.dev]
        slopes = _discriminant(banks[2 * number : 2 * number + 2], list(map(features, dev)))
        weight = calibrate(guide, dev, Probe(features, slopes))
        guide.habits.marked, guide.habits.marked_alarm = marked, alarm
        write_text(home / HABITS, guide.habits.model_dump_json())
        probes.append(weight * slopes)
        odds = [np.array(replace(guide, probe=Probe(features, probes[-1])).log_odds(lines)) for lines in dev]
        summary[f"dev_accuracy of {corpus.styles[1]}"] = 50 * float((odds[0] < 0).mean() + (odds[1] > 0).mean())
    save_file({"slopes": torch.stack(probes)}, folder / PROBES)
    write_json(folder / FREQUENCIES, frequencies, None)
    return summary


def _discriminant(train: Sequence[Tensor], dev: Sequence[Tensor]) -> Tensor:
    """Fisher's, with the shrinkage that parts the dev sentences best."""
    within = sum(each.double().T.cov() for each in train) / torch.tensor(2)
    gap, spread = (train[1].mean(0) - train[0].mean(0)).double(), (within.diagonal() + 1e-9).diag()
    fits = [torch.linalg.solve(within + penalty * spread, gap).float() for penalty in PENALTIES]

    def separation(slopes: Tensor) -> float:
        low, high = (each @ slopes for each in dev)
        return float((high.mean() - low.mean()) / torch.cat([low, high]).std())

    return max(fits, key=separation)


def _frequencies(corpus: Corpus) -> dict[str, float]:
    """Each word's in the style that has more of it. A document is in one style, and would fit their mean badly."""
    found: dict[str, float] = {}
    for lines in corpus.train:
        counts = Counter(word for line in lines for word in words(line))
        total = counts.total()
        shares = {word: round(n / total, 6) for word, n in counts.most_common(COMMON_WORDS) if n > 1}
        found |= {word: max(share, found.get(word, 0)) for word, share in shares.items()}
    return found
