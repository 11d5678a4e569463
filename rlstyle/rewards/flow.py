"""The flow method's frozen classifier as a reward: the probability of the target style, from the latent vector."""

from pathlib import Path

from rlstyle.flow.autoencoder import Autoencoder
from rlstyle.flow.space import Space
from rlstyle.rewards.panel import Rollouts


class FlowReward:
    def __init__(self, autoencoder_folder: Path, folder: Path) -> None:
        self.autoencoder, self.space = Autoencoder(autoencoder_folder), Space.load(folder)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        odds = self.space.log_odds(self.autoencoder.bags(rollouts.outputs))
        chances = (odds if rollouts.target else -odds).sigmoid().tolist()
        return [chance * bool(text) for chance, text in zip(chances, rollouts.outputs, strict=True)]
