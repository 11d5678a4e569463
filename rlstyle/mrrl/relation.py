"""Whether two styles say the same thing differently, as formal and informal do, or opposite things."""

from pathlib import Path
from statistics import fmean

from rlstyle.job import Job
from rlstyle.mrrl.pairs import Pair
from rlstyle.mrrl.swaps import Swapper
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.textcnn import StyleClassifier
from rlstyle.stages import Summary
from rlstyle.storage import pulled

PAIRS_READ = 200
SENTENCES_TRIED = 1000  # Of each style.
OPPOSED = 0.45


def find_relation(folder: Path, job: Job) -> Summary:
    """By how often a change of style is a contradiction: in the user's pairs, or else when one word is swapped."""
    if job.config.rewards.meaning != "auto":
        return {"relation": job.config.rewards.meaning}
    nli = Nli(pulled(job.catalogue.nli()))
    pairs = job.corpus.pairs if len(job.corpus.pairs) >= PAIRS_READ else job.corpus.pairs + _swapped_pairs(job)
    pairs = job.stages.random.sample(pairs, min(len(pairs), PAIRS_READ))
    share = fmean(nli.contradict(pairs)) if pairs else 0.0
    return {"contradictions": share, "relation": "opposite" if share > OPPOSED else "same"}


def _swapped_pairs(job: Job) -> list[Pair]:
    """Sentences whose style changes with their most telling word."""
    folders = [job.stages.done[name].folder for name in ("lexicon", "classifier")]
    lexicon, classifier, pairs = Lexicon.load(folders[0]), StyleClassifier(*folders), []
    for style in (0, 1):
        swap, leaning = Swapper(lexicon, 1 - style, job.stages.random), lexicon.leaning(style)
        texts = job.sentences(style, SENTENCES_TRIED)
        rewrites = [swap(text, [int(leaning[lexicon.ids(text)].argmax())], 1)[0] for text in texts]
        chances = classifier.of_texts(rewrites, 1 - style)
        pairs += [(x, y) for x, y, chance in zip(texts, rewrites, chances, strict=True) if chance > 0.5]
    return pairs
