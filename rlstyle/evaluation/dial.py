"""How well a run with scores grades held-out text, and whether its dial does what it says."""

import numpy as np
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from rlstyle.config import Evaluation
from rlstyle.corpus import Corpus
from rlstyle.evaluation.report import held_out
from rlstyle.graded.ladders import STRENGTHS, ladders
from rlstyle.rewards.meaning import Nli
from rlstyle.rewriter import Rewriter
from rlstyle.words import as_prose, fingerprint, normalise, words


def evaluate_dial(corpus: Corpus, rewriter: Rewriter, settings: Evaluation) -> dict[str, float]:
    """The ladders climb from the lower style. Their judge reads characters, but no spacing, and trains nothing."""
    features = TfidfVectorizer(preprocessor=as_prose, analyzer="char", ngram_range=(1, 4), sublinear_tf=True)
    judge = make_pipeline(features, Ridge()).fit(*zip(*corpus.scores["train"], strict=True))
    texts, scores = zip(*(corpus.scores["test"] or corpus.scores["dev"]), strict=True)

    lines = [split.texts() for split in held_out(corpus)[1]]
    low = int(judge.predict(corpus.train[1]).mean() < judge.predict(corpus.train[0]).mean())
    rungs = ladders(rewriter, lines[low], corpus.styles[1 - low])
    grades = np.array([judge.predict(each) for each in rungs])
    orders = [spearmanr(STRENGTHS, ladder).statistic if np.ptp(ladder) else 0 for ladder in grades.T]
    distinct, reworded = (
        np.array([len(set(map(spelling, ladder))) for ladder in zip(*rungs, strict=True)])
        for spelling in (as_prose, fingerprint)
    )
    results = {
        "the grader's Spearman": spearmanr(rewriter.score(texts), scores).statistic,
        "the judge's Spearman": spearmanr(judge.predict(texts), scores).statistic,
        "ladders' Spearman": np.mean(orders),
        "ladders with three rungs": np.mean(distinct >= 3),
        "ladders that change a word": np.mean(reworded > 1),
    }
    nli = Nli(settings.meaning_model) if settings.meaning_model else None
    for strength, rung, judged in zip(STRENGTHS, rungs, grades, strict=True):
        results[f"grade at {strength:g}"] = judged.mean()
        results[f"words at {strength:g}"] = np.mean([len(words(text)) for text in rung])
        if nli:
            kept = nli.mutual_entailment(list(map(normalise, rungs[0])), list(map(normalise, rung)))
            results[f"meaning at {strength:g}"] = np.mean(kept)
    return {name: float(value) for name, value in results.items()}
