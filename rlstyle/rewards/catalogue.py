"""Every scorer by name, and what it is loaded from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rlstyle.config import TINY, Config
from rlstyle.rewards.arae import AdversarialSimilarity
from rlstyle.rewards.bleurt import Bleurt
from rlstyle.rewards.content import ContentReward
from rlstyle.rewards.custom import CustomReward
from rlstyle.rewards.flow import FlowReward
from rlstyle.rewards.fluency import Fluency
from rlstyle.rewards.level import LevelReward
from rlstyle.rewards.meaning import MeaningReward
from rlstyle.rewards.mis import RoundTripReward
from rlstyle.rewards.naturalness import NaturalnessReward
from rlstyle.rewards.panel import RewardLoader
from rlstyle.rewards.residue import ResidueReward
from rlstyle.rewards.textcnn import StyleClassifier
from rlstyle.rewards.trigrams import Trigrams
from rlstyle.stages import Stage
from rlstyle.storage import Place


@dataclass(frozen=True)
class Catalogue:
    config: Config
    stages: Mapping[str, Stage]  # Those that have finished.
    styles: list[str]
    working_folder: Path

    def loader(self, name: str) -> RewardLoader:
        rewards = self.config.rewards
        match name:
            case "style" if "grader" in self.stages:
                return RewardLoader(LevelReward, (*self._places("backbone", "grader"), self.config.model.precision))
            case "style":
                return RewardLoader(StyleClassifier, self._places("lexicon", "classifier"))
            case "residue":
                return RewardLoader(ResidueReward, self._places("lexicon", "classifier"))
            case "content":
                return RewardLoader(ContentReward, self._places("lexicon"))
            case "naturalness" if rewards.language_model:
                return RewardLoader(Fluency, (self.locate(rewards.language_model),))
            case "naturalness" if "trigrams" in self.stages:
                return RewardLoader(Trigrams, self._places("trigrams"))
            case "naturalness":
                places = self._places("backbone", "infillers")
                return RewardLoader(NaturalnessReward, (*places, self.config.model.precision))
            case "meaning":
                return RewardLoader(MeaningReward, (self.nli(), self.stages["relation"].summary["relation"]))
            case "flow":
                return RewardLoader(FlowReward, self._places("autoencoder", "flow"))
            case "asr":
                return RewardLoader(AdversarialSimilarity, self._places("lexicon", "arae"))
            case "mis":
                checkpoint = rewards.mis_checkpoint and self.locate(rewards.mis_checkpoint)
                return RewardLoader(RoundTripReward, (checkpoint, self.nli()))
            case "bleurt":
                return RewardLoader(Bleurt, (self.locate(rewards.bleurt_checkpoint),))
        return RewardLoader(CustomReward, (rewards.custom[name], self.working_folder, tuple(self.styles)))

    def nli(self) -> str | Place:
        name = self.config.rewards.nli_model
        return self.stages["tiny-nli"].place if name == TINY else self.locate(name)

    def locate(self, checkpoint: str) -> str:
        """A checkpoint folder's full path. A name on the Hub stays as it is."""
        folder = self.working_folder / checkpoint
        return str(folder) if folder.is_dir() else checkpoint

    def _places(self, *names: str) -> tuple[Place, ...]:
        return tuple(self.stages[name].place for name in names)
