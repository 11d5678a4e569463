"""One step of reinforcement learning with back-translation, for both directions. It needs no Ray."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, mean

import torch

from rlstyle import team
from rlstyle.config import Rewards, Rl
from rlstyle.graded.cues import cued
from rlstyle.mrrl.pairs import Pair
from rlstyle.mrrl.prompts import Prompt
from rlstyle.mrrl.shaping import priced, relative
from rlstyle.policy.choice import Sample
from rlstyle.policy.learner import Example, Experience, Learner
from rlstyle.policy.likelihood import Group
from rlstyle.policy.losses import group_advantages
from rlstyle.policy.seq2seq import Seq2Seq
from rlstyle.policy.tape import Tape
from rlstyle.rewards.panel import Panel, Rollouts, Scores, combine

Metrics = dict[str, float]


@dataclass(frozen=True)
class Batch:
    """One direction's samples. Flat lists have a row for each distinct sample, in the order of `groups`."""

    sources: list[list[int]]
    groups: list[list[Sample]]
    rollouts: Rollouts
    returns: list[tuple[list[int], Sample]]  # Each output as a source, and its sampled way back.
    scores: Callable[[], Scores]
    tape: Tape


@dataclass(frozen=True)
class Lessons:
    forward: list[Experience]
    backward: list[Experience]  # For the other policy, as are the examples.
    back_translations: list[Example]
    metrics: Metrics


@dataclass(frozen=True)
class Updater:
    learners: Sequence[Learner]
    references: Sequence[Seq2Seq]
    panel: Panel
    rewards: Rewards
    settings: Rl

    def update(
        self, prompts: Sequence[list[Prompt]], seed: tuple[int, ...], rehearsed: Sequence[Sequence[Pair]] = ((), ())
    ) -> list[Metrics]:
        """Learn from `prompts[target]`, the sentences to rewrite into each style, and imitate `rehearsed[target]`.

        Each learner takes its share. A direction without prompts learns nothing, and has no metrics.
        """
        # Both directions sample before either waits for its scores, so reward actors work meanwhile.
        batches = {target: self._explore(each, target, (*seed, target)) for target, each in enumerate(prompts) if each}
        lessons = {target: self._judge(batch) for target, batch in batches.items()}
        ppo = self.settings.algorithm == "ppo"
        for target, batch in batches.items():
            own, other = lessons[target], lessons.get(1 - target, Lessons([], [], [], {}))
            recalled = self.learners[target].policy.codec.examples(team.share(rehearsed[target]))
            emphases = [self.settings.back_translation] * len(other.back_translations)
            own.metrics["loss"] = self.learners[target].learn(
                own.forward + other.backward,
                other.back_translations + recalled,
                imitation=emphases + [self.settings.rehearsal] * len(recalled),
                passes=self.settings.ppo_passes if ppo else 1,
                clip=self.settings.ppo_clip if ppo else None,
                tape=batch.tape,
            )
        return [each.metrics for each in lessons.values()]

    def _explore(self, prompts: list[Prompt], target: int, seed: tuple[int, ...]) -> Batch:
        policy, reverse = self.learners[target].policy, self.learners[1 - target].policy
        codec, draws = policy.codec, self.settings.samples
        numbers, prompts = team.share(range(len(prompts))), list(team.share(prompts))
        sources, tape = codec.sources([cued(prompt.text, prompt.steps) for prompt in prompts]), Tape()
        groups = policy.sample(sources, draws, self.settings.temperature, (*seed, 0), tape=tape, numbers=numbers)
        output_ids = [sample.tokens for samples in groups for sample in samples]
        outputs, returns, round_trips = codec.decode(output_ids), [], None
        if "mis" in self.rewards.active:
            halfway = codec.sources(outputs)
            numbers = [n * draws + i for n, samples in zip(numbers, groups, strict=True) for i in range(len(samples))]
            ways_back = reverse.sample(halfway, seed=(*seed, 1), numbers=numbers)
            returns = [(y, back) for y, (back,) in zip(halfway, ways_back, strict=True)]
            round_trips = codec.decode([back.tokens for _, back in returns])
        repeated = [prompt for prompt, samples in zip(prompts, groups, strict=True) for _ in samples]
        texts, references, steps = map(list, zip(*repeated, strict=True))
        rollouts = Rollouts(texts, outputs, target, round_trips, output_ids, references, steps)
        return Batch(sources, groups, rollouts, returns, self.panel.submit(self.rewards.active, rollouts), tape)

    def _judge(self, batch: Batch) -> Lessons:
        samples = [sample for group in batch.groups for sample in group]
        counts = [sample.count for sample in samples]
        divergences = self._divergences(batch, samples)
        scores = batch.scores()
        totals = worths = combine(scores, self.rewards)
        if self.rewards.is_product:
            totals = priced(totals, batch.rollouts, counts, self.settings.fair_share)
            worths = relative(totals, counts, owners_in(batch.groups)) if self.settings.relative else totals
        penalised = [worth - self.settings.kl * kl for worth, kl in zip(worths, divergences, strict=True)]
        forward = experiences(batch.sources, batch.groups, advantages(penalised, batch.groups))

        backward = []
        if batch.returns:
            gains = advantages([self.rewards.active["mis"] * score for score in scores["mis"]], batch.groups)
            backward = [
                Experience(y, [Sample(back.tokens, back.log_prob, count)], [gain])
                for (y, back), count, gain in zip(batch.returns, counts, gains, strict=True)
            ]

        measured: dict[str, Sequence[float]] = {
            "reward": totals,
            **{f"reward/{name}": values for name, values in scores.items()},
            "kl": divergences,
            "entropy": [-sample.log_prob for sample in samples],
            "length": [len(sample.tokens) for sample in samples],
        }
        all_counts, *columns = zip(*team.gather(list(zip(counts, *measured.values(), strict=True))), strict=True)
        metrics = {name: fmean(column, all_counts) for name, column in zip(measured, columns, strict=True)}
        metrics["distinct"] = len(all_counts) / sum(all_counts)
        return Lessons(forward, backward, self._back_translations(batch, totals), metrics)

    @torch.no_grad()
    def _divergences(self, batch: Batch, samples: list[Sample]) -> list[float]:
        """Each sample's log-probability under the policy, less that under the reference."""
        if not self.references:
            return [0.0] * len(samples)
        groups = [Group(x, [y.tokens for y in ys]) for x, ys in zip(batch.sources, batch.groups, strict=True)]
        anchors = self.references[batch.rollouts.target].log_probs(groups).sum(1).tolist()
        return [sample.log_prob - anchor for sample, anchor in zip(samples, anchors, strict=True)]

    def _back_translations(self, batch: Batch, totals: list[float]) -> list[Example]:
        """Each source's best rewrite, as an input from which the other policy must recover the source."""
        if not self.settings.back_translation:
            return []
        owners = owners_in(batch.groups)
        ranked = sorted(zip(owners, totals, batch.rollouts.sources, batch.rollouts.outputs, strict=True))
        best = {owner: (x, y) for owner, _, x, y in ranked if y and y != x}.values()
        return self.learners[0].policy.codec.examples([(y, x) for x, y in best])


def advantages(rewards: Sequence[float], groups: Sequence[list[Sample]]) -> list[float]:
    """Rewards against their source's mean, or against the batch's where each source was sampled only once."""
    counts = [sample.count for samples in groups for sample in samples]
    if sum(counts) == len(groups):
        baseline = mean(team.gather(rewards))  # Exact, so that equal rewards give no advantage.
        return [reward - baseline for reward in rewards]
    return group_advantages(torch.tensor(rewards), torch.tensor(counts), torch.tensor(owners_in(groups))).tolist()


def owners_in(groups: Sequence[list[Sample]]) -> list[int]:
    return [index for index, samples in enumerate(groups) for _ in samples]


def experiences(sources: Sequence[list[int]], groups: Sequence[list[Sample]], gains: list[float]) -> list[Experience]:
    flat = iter(gains)
    return [Experience(x, samples, [next(flat) for _ in samples]) for x, samples in zip(sources, groups, strict=True)]
