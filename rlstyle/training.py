"""A training run as its two sides see it: what is checked before Ray starts, and what the learner then does."""

from pathlib import Path

from rlstyle.config import Config
from rlstyle.errors import UserError
from rlstyle.files import digest_files, read_records, write_records
from rlstyle.recipes import flatten
from rlstyle.rewards.custom import code_digest
from rlstyle.rewards.panel import Panel
from rlstyle.run import Run, policy_file

CHECKPOINT_KEYS = ("model.backbone", "rewards.mis_checkpoint", "rewards.nli_model", "rewards.bleurt_checkpoint")


def outside_inputs(config: Config) -> dict[str, str]:
    """Digests of the checkpoint folders and reward code that the settings name. Fails if one is missing."""
    settings = flatten(config.model_dump())
    digests = {f"the code of {path}": code_digest(path, Path.cwd()) for path in config.rewards.custom.values()}
    for key in CHECKPOINT_KEYS:
        name = settings[key]
        if name and Path(name).is_dir():
            digests[f"{key} files"] = digest_files(path for path in Path(name).iterdir() if path.is_file())
        elif name and (Path(name).is_absolute() or name.startswith(".")):
            raise UserError(f"{key}: no checkpoint folder at {name}")
    return digests


def train(run: Run, working_folder: Path, panel: Panel) -> None:
    """Train the prepared run to the end, with its rewards on `panel`."""
    from rlstyle.mrrl import pipeline
    from rlstyle.mrrl.job import Job

    job = Job.of(run, run.stages, working_folder, panel)
    best, stages = pipeline.train(job), job.stages

    for log in ("metrics.jsonl", "samples.jsonl"):
        files = {name: stage.folder / log for name, stage in stages.done.items() if (stage.folder / log).exists()}
        write_records(run.folder / log, ({"stage": name, **r} for name in files for r in read_records(files[name])))
    table = {n: {"folder": s.folder.name, "seconds": round(s.seconds, 1), **s.summary} for n, s in stages.done.items()}
    results = {"best": best.name, "rewards": describe_rewards(job.config), "stages": table}
    run.finish(stages.done["backbone"].folder, [policy_file(best.folder, target) for target in (0, 1)], results)


def describe_rewards(config: Config) -> list[str]:
    rewards = config.rewards
    round_trip = (
        f"MIS, {rewards.mis_checkpoint}" if rewards.mis_checkpoint else f"mutual entailment, {rewards.nli_model}"
    )
    origins = {"mis": round_trip, **rewards.custom}
    return [f"{name} {w:g}" + (f" ({origins[name]})" if name in origins else "") for name, w in rewards.active.items()]
