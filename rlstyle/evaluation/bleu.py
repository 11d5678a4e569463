from collections.abc import Sequence
from itertools import zip_longest

from sacrebleu.metrics import BLEU

from rlstyle.words import normalise


def bleu(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Corpus BLEU-4 against each output's references, however many, with case and tokenisation made alike."""
    streams = list(zip_longest(*([normalise(text) for text in row] for row in references)))
    return BLEU(tokenize="none", force=True).corpus_score([normalise(text) for text in outputs], streams).score
