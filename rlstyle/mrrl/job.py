"""What the stages of one training run share."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlstyle.config import Config, Fit
from rlstyle.corpus import Corpus
from rlstyle.files import write_records
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.learner import Example, fit
from rlstyle.policy.policy import Policy
from rlstyle.progress import say
from rlstyle.rewards.panel import Panel
from rlstyle.run import Run, policy_file
from rlstyle.stages import Stage, Stages

Records = list[dict[str, Any]]


@dataclass
class Job:
    config: Config
    corpus: Corpus
    stages: Stages
    panel: Panel
    outside: dict[str, str]  # Digests of the files that settings point to.
    working_folder: Path  # Where the user's reward modules lie.

    @staticmethod
    def of(run: Run, stage_root: Path, working_folder: Path, panel: Panel) -> "Job":
        config, outside = run.config(), run.manifest()["inputs"]
        stages = Stages(stage_root, config.seed, outside.pop("data"))
        return Job(config, run.corpus(), stages, panel, outside, working_folder)

    @cached_property
    def backbone(self) -> Backbone:
        say(f"loading {self.config.model.backbone}")  # The first time, this is a download.
        return Backbone.load(self.stages.done["backbone"].folder, self.config.model.precision)

    def sentences(self, style: int, count: int) -> list[str]:
        """Up to `count` of a style's training sentences, at random."""
        return random.sample(self.corpus.train[style], min(count, len(self.corpus.train[style])))

    def filter_inputs(self) -> list[object]:
        """All that decides which pairs pass the filter, beyond the three standing scorers."""
        inputs: list[object] = [self.config.filter]
        if self.config.filter.content_scorer == "bleurt":
            inputs += [self.config.rewards.bleurt_checkpoint, self.outside.get("rewards.bleurt_checkpoint files")]
        return inputs

    def reward_inputs(self) -> list[object]:
        """All that decides the total reward, beyond the three standing scorers."""
        return [self.config.rewards, self.outside, self.stages.done.get("arae")]

    def load_policies(self, stage: Stage) -> list[Policy]:
        return [Policy.load(self.backbone, policy_file(stage.folder, target)) for target in (0, 1)]

    def fit_policies(
        self, folder: Path, title: str, examples: Callable[[int], list[Example]], settings: Fit
    ) -> tuple[list[Policy], Records]:
        """Train and save a fresh policy for each target. Returns them and their losses."""
        model, policies, losses = self.config.model, [], []
        for target, style in enumerate(self.corpus.styles):
            policy, lessons = Policy(self.backbone, model.rank if model.tuning == "lora" else None), examples(target)
            steps, rate = settings.steps_for(len(lessons)), self.config.policy_rate(settings.learning_rate)
            curve = fit(policy, lessons, steps, settings.batch_size, rate, f"{title} ({style})")
            losses += [{"step": step, "to": style, "loss": loss} for step, loss in enumerate(curve, 1)]
            policies.append(policy)
        save_policies(folder, policies)
        return policies, losses

    @staticmethod
    def write_logs(folder: Path, metrics: Records, samples: Records) -> None:
        write_records(folder / "metrics.jsonl", metrics)
        write_records(folder / "samples.jsonl", samples)


def save_policies(folder: Path, policies: Sequence[Policy]) -> None:
    for target, policy in enumerate(policies):
        policy.save(policy_file(folder, target))
