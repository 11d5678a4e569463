"""What every model can do, trainable or frozen: sample, rewrite and score, at any batch size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from rlstyle.policy.backbone import Backbone
from rlstyle.policy.choice import Decoding, Request, Sample
from rlstyle.policy.graphs import Recordings
from rlstyle.policy.likelihood import Forest, Group, PrefixTree
from rlstyle.policy.network import Network
from rlstyle.policy.static_sampler import StaticSampler
from rlstyle.policy.tape import Tape
from rlstyle.policy.tree_sampler import TreeSampler

# Limits on one batch, for a CPU and for a GPU.
SAMPLING_TOKENS = {"cpu": 8_192, "cuda": 16_384}
SCORING_TOKENS = {"cpu": 2_048, "cuda": 16_384}
ATTENTION_CELLS = {"cpu": 100_000, "cuda": 16_000_000}


class Seq2Seq(ABC):
    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.codec = backbone, backbone.codec
        self.device: torch.device = backbone.model.device
        self._static_sampler = StaticSampler(self.sampling_network, backbone.vocabulary)
        self._recordings = Recordings()
        self.weights: dict[str, Tensor] = {}  # Those that train.

    @abstractmethod
    def network(self) -> Network:
        """The model's present weights."""

    def sampling_network(self) -> Network:
        """The same, in the form that decodes fastest."""
        return self.network()

    @torch.no_grad()
    def sample(
        self,
        sources: Sequence[list[int]],
        draws: int = 1,
        temperature: float = 1.0,
        seed: tuple[int, ...] = (0,),
        tape: Tape | None = None,
        numbers: Sequence[int] = (),
    ) -> list[list[Sample]]:
        """Each source's distinct samples, with their counts. Temperature 0 is greedy.

        A source's chance follows from `seed` and its number: its place in `sources`, unless `numbers` are given.
        """
        decoding = Decoding(self.codec.prompt, self.codec.end, draws, temperature)
        numbered = zip(numbers or range(len(sources)), sources, strict=True)
        requests = [Request(source, self.codec.output_limit(source), (*seed, number)) for number, source in numbered]
        network = self.sampling_network() if self.device.type == "cpu" else None
        budget = SAMPLING_TOKENS[self.device.type] // (draws + 1)
        samples: dict[int, list[Sample]] = {}
        for indices in batches([len(source) for source in sources], lambda rows, width: rows * width <= budget):
            batch = [requests[i] for i in indices]
            if network:
                drawn = TreeSampler(network, batch, decoding, tape=tape).run()
            else:
                drawn = self._static_sampler.run(batch, decoding)
            samples.update(zip(indices, drawn, strict=True))
        return [samples[i] for i in range(len(sources))]

    def greedy(self, sources: Sequence[list[int]]) -> list[list[int]]:
        return [samples[0].tokens for samples in self.sample(sources, temperature=0)]

    def rewrite(self, texts: Sequence[str]) -> list[str]:
        return self.codec.decode(self.greedy(self.codec.sources(texts)))

    def log_probs(self, groups: Sequence[Group], tape: Tape | None = None) -> Tensor:
        """Each token's log-probability, a row for each target in order: [R, T], zero past a target's end."""
        vocabulary = self.backbone.vocabulary
        trees = [PrefixTree(group, self.codec.prompt, vocabulary) for group in groups]
        steps = max(len(target) for group in groups for target in group.targets)
        firsts = [0, *accumulate(len(group.targets) for group in groups)]

        def fits(rows: int, width: int) -> bool:
            kind = self.device.type
            return rows * width <= SCORING_TOKENS[kind] and rows * width**2 <= ATTENTION_CELLS[kind]

        taped = [bool(tape and tree.tape_rows) for tree in trees]
        kinds = [[i for i in range(len(trees)) if taped[i] == kind] for kind in (True, False)]
        plan = [[kind[i] for i in batch] for kind in kinds for batch in batches([len(trees[i]) for i in kind], fits)]
        # Recordings share their memory, so only one at a time can await its backward pass.
        replay = self.device.type == "cuda" and (len(plan) == 1 or not torch.is_grad_enabled())
        network = None if replay else self.network()
        parts, order = [], []
        for indices in plan:
            batch = [trees[i] for i in indices]
            forest, view = Forest.of(batch, vocabulary, steps), network
            if network and tape and taped[indices[0]]:
                view = tape.replaying(network, forest.tape_rows(batch, tape))
            rows = [row for i in indices for row in range(firsts[i], firsts[i + 1])]
            parts.append((forest.log_probs(view) if view else self._replay(forest))[: len(rows), :steps])
            order += rows
        return torch.cat(parts)[torch.tensor(order).argsort()]

    def _replay(self, forest: Forest) -> Tensor:
        weights = list(self.weights.values()) if torch.is_grad_enabled() else []
        return self._recordings.run(lambda: forest.log_probs(self.network()), forest.tensors(), weights)


def batches(sizes: Sequence[int], fits: Callable[[int, int], bool]) -> Iterator[list[int]]:
    """Indices in batches of like size, each as large as `fits(rows, largest size)` allows."""
    batch: list[int] = []
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        if batch and not fits(len(batch) + 1, sizes[batch[0]]):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
