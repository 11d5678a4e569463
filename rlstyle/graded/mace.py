"""MACE (Hovy et al., 2013): a worker knows an item's label, or else guesses from a habit of their own."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, logsumexp

RESTARTS, ITERATIONS = 10, 50
KNOWING_PRIOR, HABIT_PRIOR = 0.5, 10


@dataclass(frozen=True)
class Estimate:
    competence: np.ndarray  # [workers]: the chance of knowing.
    labels: np.ndarray  # [items]: the likeliest.
    log_likelihood: float


def mace(items: np.ndarray, workers: np.ndarray, labels: np.ndarray) -> Estimate:
    """The arguments have an entry for each rating, and are numbered from 0."""
    fits = (_fit(items, workers, labels, np.random.default_rng(seed)) for seed in range(RESTARTS))
    return max(fits, key=lambda fit: fit.log_likelihood)


def _fit(items: np.ndarray, workers: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Estimate:
    """Variational Bayes, from one random start."""
    kinds = labels.max() + 1

    def summed(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(rows * kinds + labels, values, (rows.max() + 1) * kinds).reshape(-1, kinds)

    starts = (random.uniform(1, 1.5, (workers.max() + 1, size)) for size in (2, kinds))
    modes, habits = (each / each.sum(1, keepdims=True) for each in starts)  # The modes are knowing and guessing.
    for _ in range(ITERATIONS):
        knows, guesses = modes[workers, 0], modes[workers, 1] * habits[workers, labels]
        evidence = summed(items, np.log1p(knows / guesses))  # For each label, against all having guessed.
        totals = logsumexp(evidence, axis=1)
        knew = np.exp(evidence[items, labels] - totals[items]) * knows / (knows + guesses)
        guessed = summed(workers, 1 - knew)
        modes = _shares(np.stack([np.bincount(workers, knew), guessed.sum(1)], 1) + KNOWING_PRIOR)
        habits = _shares(guessed + HABIT_PRIOR)
    return Estimate(modes[:, 0] / modes.sum(1), evidence.argmax(1), totals.sum() + np.log(guesses).sum())


def _shares(counts: np.ndarray) -> np.ndarray:
    return np.exp(digamma(counts) - digamma(counts.sum(1, keepdims=True)))
