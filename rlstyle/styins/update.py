"""One step of StyIns on one corpus, in both directions: reconstruction, cycle, adversarial and paired losses."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlstyle import team
from rlstyle.config import Config
from rlstyle.mrrl.pairs import Pair
from rlstyle.mrrl.update import advantages, experiences
from rlstyle.policy.features import Features
from rlstyle.policy.learner import Experience, Learner, descend
from rlstyle.rewards.panel import Reward, Rollouts
from rlstyle.styins.discriminator import drawn
from rlstyle.styins.encoder import StyleEncoder
from rlstyle.styins.generator import Generator

RECONSTRUCTED = 1 / 8  # Of a batch. With more, the generator learns to copy whatever it is asked.
IMITATION = 0.1  # The scale of likelihoods beside advantages, which are about that small.
CONTENT = 1.5
RATE = 1e-3  # The style encoder's and the discriminator's.


@dataclass(frozen=True)
class Subject:
    """One corpus, as the generator studies it. Every list of two is indexed like its styles."""

    first: int  # The number of its first style, among all.
    config: Config  # With batch sizes for its sentences.
    texts: list[list[str]]
    pairs: list[list[Pair]]
    banks: Sequence[Tensor]  # Features of real sentences.
    content: Reward


class Updater:
    def __init__(self, generator: Generator, encoder: StyleEncoder, adversary: nn.Module, rate: float) -> None:
        self.generator, self.encoder, self.adversary = generator, encoder, adversary
        self.learner = Learner(generator, rate)
        self.encoding, self.judging = (torch.optim.AdamW(each.parameters(), RATE) for each in (encoder, adversary))

    def set_rate(self, share: float) -> None:
        self.learner.set_rate(share)
        self.encoding.param_groups[0]["lr"] = share * RATE

    def pretrain(self, subject: Subject, random: Random) -> list[dict[str, float]]:
        size = subject.config.warmup.batch_size
        return [{"loss": self._learn(subject, target, size, random, [], [], 1)} for target in (0, 1)]

    def update(self, subject: Subject, random: Random) -> list[dict[str, float]]:
        explored, cycles, metrics = zip(*(self._explore(subject, target, random) for target in (0, 1)), strict=True)
        size = subject.config.rl.sources
        for target in (0, 1):
            lessons = explored[target], cycles[1 - target]
            metrics[target]["loss"] = self._learn(subject, target, size, random, *lessons, IMITATION)
        return list(metrics)

    def _style(self, subject: Subject, target: int) -> Tensor:
        settings = subject.config.styins
        self.generator.steer(z := self.encoder(drawn(subject.banks[target], settings.instances), settings.noise))
        return z

    def _explore(
        self, subject: Subject, target: int, random: Random
    ) -> tuple[list[Experience], list[Pair], dict[str, float]]:
        """Rewrites with their advantages, and the ways back from the best of them."""
        settings, codec = subject.config.rl, self.generator.codec
        texts = team.share(random.choices(subject.texts[1 - target], k=settings.sources))
        self._style(subject, target)
        sources, numbers = codec.sources(texts), team.share(range(settings.sources))
        groups = self.generator.sample(sources, settings.samples, seed=(random.getrandbits(32),), numbers=numbers)
        inputs = [text for text, samples in zip(texts, groups, strict=True) for _ in samples]
        outputs = codec.decode([sample.tokens for samples in groups for sample in samples])

        # Made anew, since remembered features were rounded in other batches than a resumed run would have.
        fakes = self.encoder.standardise(Features(self.generator.backbone)(outputs))
        chances = self.adversary(fakes).softmax(1)[:, subject.first + target].tolist()
        kept = subject.content(Rollouts(inputs, outputs, target))
        rewards = [chance * content**CONTENT for chance, content in zip(chances, kept, strict=True)]
        self._teach_adversary(subject, fakes)

        gains = advantages([subject.config.styins.adversarial * reward for reward in rewards], groups)
        best = {x: y for _, x, y in sorted(zip(rewards, inputs, outputs, strict=True)) if y and y != x}
        columns = {"reward": rewards, "reward/style": chances, "reward/content": kept}
        metrics = {name: fmean(team.gather(values)) for name, values in columns.items()}
        return experiences(sources, groups, gains), [(y, x) for x, y in best.items()], metrics

    def _teach_adversary(self, subject: Subject, fakes: Tensor) -> None:
        count = subject.config.rl.sources * subject.config.rl.samples
        reals = self.adversary(self.encoder.standardise(torch.cat([drawn(bank, count) for bank in subject.banks])))
        labels = subject.first + torch.arange(2).repeat_interleave(count)
        descend(self.judging, 2 * F.cross_entropy(reals, labels) - self.adversary(fakes).log_softmax(1)[:, -1].mean())

    def _learn(
        self,
        subject: Subject,
        target: int,
        size: int,
        random: Random,
        explored: list[Experience],
        cycles: list[Pair],
        scale: float,
    ) -> float:
        """Everything that is written in the target style, under one draw of it."""
        weights, codec = subject.config.styins, self.generator.codec
        copies = max(1, round(RECONSTRUCTED * size)) if subject.pairs[target] else size
        lessons = [(x, y, weights.paired) for x, y in random.choices(subject.pairs[target], k=size - copies)]
        lessons += [(x, x, weights.reconstruction) for x in random.choices(subject.texts[target], k=copies)]
        xs, ys, shares = zip(*team.share(lessons), *((x, y, weights.cycle) for x, y in cycles), strict=True)
        examples = list(zip(codec.sources(xs), codec.targets(ys), strict=True))
        z = self._style(subject, target)
        loss = self.learner.learn(explored, examples, [scale * share for share in shares])
        if (gradient := self.generator.style.grad) is not None:
            descend(self.encoding, z @ gradient.cpu())
        return loss
