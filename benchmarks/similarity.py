"""How well the content scorers agree with people about whether meaning is kept."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

from rlstyle.config import Data, Rewards
from rlstyle.data.tables import file_rows
from rlstyle.errors import UserError
from rlstyle.rewards.content import ContentReward
from rlstyle.rewards.meaning import MeaningReward
from rlstyle.rewards.panel import Rollouts, combine
from rlstyle.run import Run


def measure(arguments: Namespace) -> dict[str, Any]:
    """`--data` is a table of text_1, text_2 and human_score. The first text is in the run's second style."""
    if not (arguments.run and arguments.data):
        raise UserError("give --run and --data")
    rows = list(file_rows(Path(arguments.data), Data(), [["text_1"], ["text_2"]]))
    rollouts = Rollouts([row["text_1"] for row in rows], [row["text_2"] for row in rows], 0)
    scores = {
        "content": ContentReward(Run.finished(arguments.run).stage("lexicon"))(rollouts),
        "meaning": MeaningReward(Rewards().nli_model, "same")(rollouts),
    }
    scores["both, as weighted"] = combine(scores, Rewards())
    people = [float(row["human_score"]) for row in rows]
    return {"rows": [{"scorer": name, "Spearman": spearmanr(each, people).statistic} for name, each in scores.items()]}
