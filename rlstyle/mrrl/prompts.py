"""What the policies are asked to rewrite in reinforcement learning."""

from random import Random
from typing import NamedTuple

from rlstyle.config import Config
from rlstyle.corpus import Corpus
from rlstyle.graded.cues import CUED, STEPS


class Prompt(NamedTuple):
    text: str
    reference: str = ""  # A person's rewrite.
    steps: int = 0  # How far along the scale to go. 0 is all the way.


def draw_prompts(config: Config, corpus: Corpus, target: int, random: Random) -> list[Prompt]:
    count = config.rl.sources * (target in config.targets(corpus.styles))
    if config.pairs.given == "replace":
        prompts = [Prompt(pair[1 - target], pair[target]) for pair in random.choices(corpus.pairs, k=count)]
    else:
        prompts = [Prompt(text) for text in random.choices(corpus.train[1 - target], k=count)]
    return [
        each._replace(steps=random.choice(STEPS)) if corpus.scores and random.random() < CUED else each
        for each in prompts
    ]
