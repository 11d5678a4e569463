"""What the flow paper measures: reconstruction, the latent classifier, and commas and kanji before and after."""

from statistics import fmean

import regex
from sacrebleu.metrics import BLEU

from rlstyle.corpus import Corpus
from rlstyle.evaluation.report import Outputs, held_out
from rlstyle.flow.editor import Editor


def evaluate_latent(corpus: Corpus, editor: Editor, outputs: Outputs) -> dict[str, float]:
    splits = held_out(corpus)[1]
    piles = [split.texts() for split in splits]
    texts = piles[0] + piles[1]
    copies = editor.autoencoder.reconstruct(texts)
    encode = editor.autoencoder.pieces.processor.encode
    spelt = [[" ".join(map(str, row)) for row in encode(each)] for each in (copies, texts)]
    results = {
        "reconstruction BLEU": BLEU(tokenize="none", force=True).corpus_score(spelt[0], spelt[1:]).score,
        "exact reconstructions": 100 * fmean(map(str.__eq__, copies, texts, strict=True)),
        "latent accuracy": editor.space.accuracy([editor.autoencoder.bags(pile) for pile in piles]),
    }
    for style, rewrites in outputs.items():
        for name, lines in ((corpus.styles[style], piles[style]), (f"{corpus.styles[style]}, rewritten", rewrites)):
            lines, whole = [line for line in lines if line], "".join(lines)
            results[f"with a comma: {name}"] = 100 * fmean(bool(regex.search("[,、，]", line)) for line in lines)
            if kanji := len(regex.findall(r"\p{Han}", whole)):
                results[f"kanji: {name}"] = 100 * kanji / len(whole)
    return results
