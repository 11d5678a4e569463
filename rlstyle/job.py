"""What the stages of one training run share."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from rlstyle import team
from rlstyle.config import Config, Fit
from rlstyle.corpus import Corpus
from rlstyle.errors import UserError
from rlstyle.logbook import Log, Logger, Record
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.learner import Example, fit
from rlstyle.policy.policy import Policy
from rlstyle.progress import say
from rlstyle.rewards.catalogue import Catalogue
from rlstyle.rewards.panel import Panel
from rlstyle.run import policy_file
from rlstyle.stages import Stage, Stages, Work
from rlstyle.training import Assignment


@dataclass(frozen=True)
class Scorers:
    """The standing scorers, and all that decides their scores."""

    panel: Panel
    names: list[str]
    inputs: list[object]


@dataclass
class Job:
    config: Config
    corpus: Corpus
    stages: Stages
    panel: Panel
    log: Logger
    outside: dict[str, str]  # Digests of the files that settings point to.
    working_folder: Path

    @staticmethod
    def of(assignment: Assignment, panel: Panel, log: Logger, announce_reuse: bool = True) -> Job:
        home, outside = assignment.home, dict(assignment.inputs)
        if not home.exists():
            raise UserError(f"{socket.gethostname()} cannot see {home.place}; give --out a shared folder or an S3 URI")
        stages = Stages(home.stages, assignment.config.seed, outside.pop("data"), announce_reuse)
        return Job(assignment.config, home.corpus(), stages, panel, log, outside, assignment.working_folder)

    @cached_property
    def backbone(self) -> Backbone:
        say(f"loading {self.config.model.backbone}")  # The first time, this is a download.
        with torch.random.fork_rng([]):  # Learners load it at different times, and must keep drawing alike.
            return Backbone.load(self.stages.done["backbone"].folder, self.config.model.precision)

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.config, self.stages.done, self.corpus.styles, self.working_folder)

    @property
    def targets(self) -> list[int]:
        return self.config.targets(self.corpus.styles)

    @property
    def says_the_same(self) -> bool:
        """Whether a rewrite is known to have its source's meaning."""
        relation = self.stages.done.get("relation")
        return bool(relation and relation.summary["relation"] == "same")

    @property
    def reopens(self) -> bool:
        """Whether the infillers rewrite how sentences open. Opposite styles differ elsewhere."""
        return self.says_the_same and bool(self.config.pairs.openings)

    def train(self, name: str, inputs: list[Any], work: Work) -> Stage:
        """A stage that trains policies. Its log is sent whether it ran now or earlier."""
        stage = self.stages.run(name, inputs, work, together=True)
        if team.leads():
            self.log(Log.read(stage.place, name))
        return stage

    def sentences(self, style: int, count: int) -> list[str]:
        """Up to `count` of a style's training sentences, at random."""
        return self.stages.random.sample(self.corpus.train[style], min(count, len(self.corpus.train[style])))

    def filter_inputs(self) -> list[object]:
        """All that decides which pairs pass the filter, beyond the standing scorers."""
        inputs: list[object] = [self.config.filter]
        if self.config.filter.content_scorer == "bleurt":
            inputs += self.checkpoint_inputs("bleurt_checkpoint")
        return inputs

    def checkpoint_inputs(self, key: str) -> list[object]:
        """What identifies the checkpoint that a key of `rewards` names."""
        return [getattr(self.config.rewards, key), self.outside.get(f"rewards.{key} files")]

    def reward_inputs(self) -> list[object]:
        """All that decides the total reward, beyond the standing scorers."""
        return [self.config.rewards, self.outside, self.stages.done.get("arae"), self.stages.done.get("flow")]

    def load_policies(self, stage: Stage) -> list[Policy]:
        return [Policy.load(self.backbone, policy_file(stage.folder, target)) for target in (0, 1)]

    def fit_policies(
        self, folder: Path, title: str, examples: Callable[[int], list[Example]], settings: Fit
    ) -> tuple[list[Policy], list[Record]]:
        """Train and save a fresh policy for each target. Returns them and their losses.

        One that gets no examples stays untrained.
        """
        model, policies, losses = self.config.model, [], []
        for target, style in enumerate(self.corpus.styles):
            policy, lessons = Policy(self.backbone, model.rank if model.tuning == "lora" else None), examples(target)
            steps = settings.steps_for(len(lessons)) if lessons else 0
            rate = self.config.policy_rate(settings.learning_rate)
            curve = fit(policy, lessons, steps, settings.batch_size, rate, f"{title} ({style})", self.stages.random)
            losses += [{"step": step, "to": style, "loss": loss} for step, loss in enumerate(curve, 1)]
            policies.append(policy)
        save_policies(folder, policies)
        return policies, losses


def save_policies(folder: Path, policies: Sequence[Policy]) -> None:
    for target, policy in enumerate(policies):
        policy.save(policy_file(folder, target))
