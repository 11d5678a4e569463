"""What the policies are asked to rewrite in reinforcement learning."""

from random import Random
from typing import NamedTuple

from rlstyle.config import Config
from rlstyle.corpus import Corpus


class Prompt(NamedTuple):
    text: str
    reference: str = ""  # A person's rewrite.


def draw_prompts(config: Config, corpus: Corpus, target: int, random: Random) -> list[Prompt]:
    if config.pairs.given == "replace":
        return [Prompt(pair[1 - target], pair[target]) for pair in random.choices(corpus.pairs, k=config.rl.sources)]
    return [Prompt(text) for text in random.choices(corpus.train[1 - target], k=config.rl.sources)]
