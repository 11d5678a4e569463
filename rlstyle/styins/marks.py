"""Words that would mark a style which no corpus has: rare in them all, yet far out along the axes of their styles.

Profanity is informal, negative and impolite at once, though no corpus need show any.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from rlstyle.corpus import Corpus
from rlstyle.data.leanings import word_leanings
from rlstyle.policy.backbone import Backbone

PENALTY = 30
MARKED = 0.002  # Of the backbone's words.
FAMILIAR = 2e-4  # A word this frequent in some style is left to that style's classifier.


def marked_words(
    backbone: Backbone, corpora: Sequence[Corpus], frequencies: Sequence[dict[str, float]]
) -> dict[str, float]:
    """Each with its excess, in standard deviations. A ridge regression extends a corpus's leanings to every word."""
    leanings = [word_leanings(corpus.train) for corpus in corpora]
    pieces = backbone.codec.decode([[token] for token in range(len(backbone.codec.tokenizer))])
    known = sorted({piece for piece in pieces if piece.isalpha() and piece.islower()}.union(*leanings))
    vectors, rows = backbone.embed(known), {word: row for row, word in enumerate(known)}
    vectors = F.normalize(vectors - vectors.mean(0))
    axes = []
    for each in leanings:
        inputs, targets = vectors[[rows[word] for word in each]], torch.tensor(list(each.values()))
        gram = inputs.T @ inputs + PENALTY * torch.eye(vectors.shape[1])
        axes.append(vectors @ torch.linalg.solve(gram, inputs.T @ (targets - targets.mean())))
    places = torch.stack(axes)
    distances = (places / places.std(1, keepdim=True).clamp_min(1e-9)).norm(dim=0)
    excesses = zip(known, (distances - distances.quantile(1 - MARKED)).tolist(), strict=True)
    return {
        word: round(excess, 2)
        for word, excess in excesses
        if excess > 0 and word.isalpha() and all(each.get(word, 0) < FAMILIAR for each in frequencies)
    }
