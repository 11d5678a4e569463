"""A training run as its two sides see it: what is checked before Ray starts, and what the learners then do."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlstyle.config import Config
from rlstyle.corpus import Corpus
from rlstyle.errors import UserError
from rlstyle.files import digest, digest_files
from rlstyle.logbook import Logger
from rlstyle.recipes import flatten
from rlstyle.rewards.custom import code_digest
from rlstyle.rewards.panel import Panel
from rlstyle.run import Folder

UNLABELLED = "the unlabelled text"
CHECKPOINT_KEYS = (
    "model.backbone",
    "pairs.tutor",
    *(f"rewards.{name}" for name in ("language_model", "nli_model", "mis_checkpoint", "bleurt_checkpoint")),
)


@dataclass(frozen=True)
class Assignment:
    """All that the learners are told."""

    config: Config
    inputs: dict[str, str]  # From `check_inputs`.
    home: Folder  # The run or sweep that holds the text and the stages.
    working_folder: Path  # What the user's relative paths and reward modules start from.
    judges: Assignment | None = None  # In a sweep, the settings whose scorers judge every trial.


def check_inputs(config: Config, corpus: Corpus, working_folder: Path) -> dict[str, str]:
    """Digests of the text, and of the checkpoint folders and reward code that the settings name."""
    config.targets(corpus.styles)  # Refuses an unknown style.
    if config.pairs.given == "replace" and not corpus.pairs:
        raise UserError("pairs.given=replace needs parallel text: pairs.<style>.txt files, or data.aligned=true")
    settings = flatten(config.model_dump())
    digests = {f"the code of {path}": code_digest(path, working_folder) for path in config.rewards.custom.values()}
    for key in CHECKPOINT_KEYS:
        name = settings[key]
        if name and (folder := working_folder / name).is_dir():
            digests[f"{key} files"] = digest_files(path for path in folder.iterdir() if path.is_file())
        elif name and (Path(name).is_absolute() or name.startswith(".")):
            raise UserError(f"{key}: no checkpoint folder at {name}")
    if corpus.unlabelled:
        digests[UNLABELLED] = digest(corpus.unlabelled)
    if corpus.others:
        digests["the other corpora"] = digest([each.digest() for each in corpus.others])
    return {"data": corpus.digest(), **digests}


def train(assignment: Assignment, new_panel: Callable[[], Panel], log: Logger) -> dict[str, Any]:
    """Run every stage, in every learner. Returns what `Run.finish` records."""
    from rlstyle.flow import pipeline as flow
    from rlstyle.job import Job
    from rlstyle.mrrl import pipeline as mrrl
    from rlstyle.scorers import make_guide, prepare_scorers
    from rlstyle.styins import pipeline as styins

    judges = None
    if assignment.judges:
        judges = prepare_scorers(Job.of(assignment.judges, new_panel(), lambda _: None, announce_reuse=False))
    job = Job.of(assignment, new_panel(), log, announce_reuse=not judges)
    scorers = prepare_scorers(job)
    make_guide(job)
    method = {"mrrl": mrrl.train, "flow": flow.train, "styins": styins.train}[job.config.method]
    best = method(job, scorers, judges or scorers)
    table = {n: {"folder": s.key, "seconds": round(s.seconds, 1), **s.summary} for n, s in job.stages.done.items()}
    return {"best": best.name, "rewards": describe_rewards(job.config), "stages": table}


def describe_rewards(config: Config) -> list[str]:
    if config.method != "mrrl":
        return []
    rewards = config.rewards
    round_trip = (
        f"MIS, {rewards.mis_checkpoint}" if rewards.mis_checkpoint else f"mutual entailment, {rewards.nli_model}"
    )
    naturalness = rewards.language_model or "the infillers"
    origins = {"style": "the grader"} if config.data.scores else {}
    origins |= {"naturalness": naturalness, "meaning": rewards.nli_model, "mis": round_trip, **rewards.custom}
    return [f"{name} {w:g}" + (f" ({origins[name]})" if name in origins else "") for name, w in rewards.active.items()]
