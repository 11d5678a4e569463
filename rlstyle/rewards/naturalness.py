"""Naturalness with no pretrained language model: is the rewrite as likely in its style as the source was in its own?

Given a lone mask, a style's infiller is a language model of that style.
"""

from pathlib import Path

import torch
from torch import Tensor

from rlstyle.policy.backbone import Backbone
from rlstyle.policy.hardware import Precision
from rlstyle.policy.likelihood import Group
from rlstyle.policy.policy import Policy
from rlstyle.rewards.panel import Rollouts
from rlstyle.run import policy_file

TREE_TOKENS = 96  # Sentences that share a tree share their prefixes, but attention grows with its square.


class NaturalnessReward:
    def __init__(self, backbone_folder: Path, infiller_folder: Path, precision: Precision | None) -> None:
        backbone = Backbone.load(backbone_folder, precision)
        self.models = [Policy.load(backbone, policy_file(infiller_folder, style)).snapshot() for style in (0, 1)]
        self.codec, self.vocabulary = backbone.codec, backbone.vocabulary
        self.lone_mask = self.codec.masked_sources([["", ""]])[0]

    def __call__(self, rollouts: Rollouts) -> list[float]:
        gain = self._likelihood(rollouts.outputs, rollouts.target)
        gain -= self._likelihood(rollouts.sources, 1 - rollouts.target)
        return (gain.clamp(max=0).exp() * torch.tensor([bool(text) for text in rollouts.outputs])).tolist()

    @torch.no_grad()
    def _likelihood(self, texts: list[str], style: int) -> Tensor:
        """Each text's mean log-probability for a token."""
        distinct = sorted(set(texts))
        room = self.codec.max_positions - len(self.codec.prompt)
        targets = [target[:room] for target in self.codec.targets(distinct)]
        groups: list[Group] = []
        admitted: list[int] | None = None
        for target in targets:
            # A tree admits the unknown tokens of all its sentences, so only those with the same ones may share it.
            own = self.vocabulary.missing(target)
            if own != admitted or sum(map(len, groups[-1].targets)) > TREE_TOKENS:
                groups.append(Group(self.lone_mask, []))
            groups[-1].targets.append(target)
            admitted = own
        totals = self.models[style].log_probs(groups).sum(1).tolist()
        means = {text: total / len(target) for text, total, target in zip(distinct, totals, targets, strict=True)}
        return torch.tensor([means[text] for text in texts])
