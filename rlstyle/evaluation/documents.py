"""The consistency paper's test: ten-sentence documents of held-out text, put through `unify` as a user's would be."""

from collections.abc import Sequence
from statistics import fmean

from rlstyle.config import Lof
from rlstyle.corpus import Corpus
from rlstyle.evaluation.bleu import bleu
from rlstyle.evaluation.report import held_out
from rlstyle.evaluation.style import StyleJudge
from rlstyle.progress import track
from rlstyle.rewriter import Rewriter
from rlstyle.unify.baseline import lof_rates, rates
from rlstyle.unify.document import Finding
from rlstyle.unify.outliers import SENTENCES, Rows, documents

REPAIRED_DOCUMENTS = 150
CLEAR_MARGIN = 0.3  # A judge's verdict counts as turned round only if it is this clear both before and after.


def evaluate_documents(corpus: Corpus, rewriter: Rewriter, lof: Lof) -> dict[str, dict[str, float]]:
    """A row for each corpus. Repairs are scored for StyIns, which takes their style from the document."""
    if not rewriter.guide.classifier:
        return {}
    table, corpora = {}, corpus.corpora
    judges = [StyleJudge(each.train) for each in corpora] if rewriter.run.method == "styins" else []
    for number, each in enumerate(track([*corpora, *corpus.unseen], "documents")):
        piles = [split.distinct() for split in held_out(each)[1]]
        if min(map(len, piles)) >= SENTENCES:
            test = _Test(rewriter, piles)
            row = test.detection(lof)
            if number < len(judges):
                row |= test.repairs(judges[number], judges[:number] + judges[number + 1 :])
            table[" / ".join(each.styles) + " (unseen)" * (number >= len(corpora))] = row
    return table


class _Test:
    def __init__(self, rewriter: Rewriter, piles: list[list[str]]) -> None:
        self.rewriter, self.piles, self.sizes = rewriter, piles, list(map(len, piles))

    def detection(self, lof: Lof) -> dict[str, float]:
        baseline = lof_rates(list(map(self.rewriter.model.vectors, self.piles)), lof)
        return rates(lambda rows: {each.line // 2 for each in self._findings(rows, True)}, self.sizes) | baseline

    def repairs(self, judge: StyleJudge, others: Sequence[StyleJudge]) -> dict[str, float]:
        found = [
            (each.text, each.rewrite or "", 1 - rows[odd or 0][0])
            for rows, odd in documents(self.sizes, True)[:REPAIRED_DOCUMENTS]
            for each in self._findings(rows, False)
            if each.line // 2 == odd
        ]
        if not (mended := [each for each in found if each[1]]):
            return {"repaired": 0}
        sources, outputs, targets = zip(*mended, strict=True)
        turns = [other.turned(sources, outputs, CLEAR_MARGIN) for other in others]
        return {
            "repaired": 100 * len(mended) / len(found),
            "landed": 100 * fmean(judge.hits(outputs, targets)),
            "self-BLEU": bleu(list(outputs), [[source] for source in sources]),
            "moved another": 100 * fmean(any(each[row] for each in turns) for row in range(len(mended))),
        }

    def _findings(self, rows: Rows, check: bool) -> list[Finding]:
        """Each sentence is a paragraph, so that none continues another."""
        return self.rewriter.unify("\n\n".join(self.piles[style][row] for style, row in rows), check=check).findings
