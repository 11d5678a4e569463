"""The settings of a run, as one typed tree. docs/settings.md explains every key."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic import NonNegativeFloat as Weight
from pydantic import NonNegativeInt as Count
from pydantic import PositiveFloat as Rate
from pydantic import PositiveInt as Size

from rlstyle.errors import unknown

Share = Annotated[float, Field(ge=0, le=1)]
Combination = Literal["product", "sum"]
Relation = Literal["same", "opposite"]  # Of a sentence's meaning to that of its rewrite.

BUILT_IN_REWARDS = ("style", "content", "naturalness", "residue", "meaning", "asr", "mis", "flow")
SMALL_REWARDS = ("style", "content", "residue", "asr", "flow")  # They are quick on a CPU.
HARDWARE_KEYS = ("learners", "gpus", "actors")  # They decide where a run trains, not what it learns.
TINY = "tiny"  # In place of a checkpoint's name: a very small model, made on the spot.

# The paper's style reward p(target) - p(source) is 2 p(target) - 1, and the baseline cancels the constant.
PRESETS: dict[str, tuple[Combination, dict[str, float]]] = {
    "default": ("product", {"style": 1, "content": 1.5, "naturalness": 0.8, "residue": 0.5, "meaning": 0.5}),
    "strict": ("product", {"style": 3, "content": 2.2, "naturalness": 1.6, "residue": 0.5, "meaning": 1}),
    "r1": ("sum", {"style": 2, "asr": 1}),
    "r2": ("sum", {"style": 2, "asr": 1, "mis": 1}),
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_default=True, allow_inf_nan=False)


class Data(Section):
    folder: str | None = None
    files: list[str] = []
    hub: str | None = None
    urls: dict[str, list[str]] = {}
    scores: str | None = None
    unlabelled: str | None = None
    corpora: list[str] = []
    unseen: list[str] = []
    encoding: str = "utf-8"
    text_column: str | None = None
    style_column: str | None = None
    styles: Annotated[list[Annotated[str, BeforeValidator(str)]], Field(max_length=2)] = []
    documents: bool = False
    max_sentences: Size = 200_000
    aligned: bool = False
    max_words: Annotated[int, Field(gt=0, le=128)] = 64


class Model(Section):
    backbone: str = "facebook/bart-base"
    language: str | None = None
    tuning: Literal["lora", "full"] = "lora"
    rank: Size = 32
    full_rate_scale: Rate = 0.05
    vocabulary: Literal["corpus", "full"] = "corpus"
    precision: Literal["fp32", "bf16"] | None = None


class Fit(Section):
    """Supervised training, which ends after `steps` or `epochs`, whichever comes first."""

    steps: Count = 200
    epochs: Rate = 4
    batch_size: Size = 32
    learning_rate: Rate = 6e-4

    def steps_for(self, examples: int) -> int:
        return min(self.steps, max(1, round(self.epochs * examples / self.batch_size)))


class Classifier(Fit):
    steps: Count = 3000
    epochs: Rate = 12
    batch_size: Size = 64
    learning_rate: Rate = 2e-3


class Arae(Fit):
    steps: Count = 2000
    epochs: Rate = 25
    batch_size: Size = 64
    learning_rate: Rate = 3e-3


class Tagger(Fit):
    steps: Count = 600
    learning_rate: Rate = 3e-3
    lexicon_ratio: Annotated[float, Field(gt=1)] = 5


class Filter(Section):
    style_threshold: Share = 0.9
    content_threshold: float = 0.4
    content_scorer: Literal["content", "bleurt"] = "content"


class Pairs(Section):
    given: Literal["join", "replace"] = "join"
    tutor: str | None = None
    variant: Literal["original", "extended"] = "original"
    sentences: Size = 2000
    candidates: Size = 4
    swaps: Count = 6
    asides: Count = 2
    openings: Count = 4
    weights: dict[Literal["style", "content", "naturalness", "residue", "meaning"], Weight] = {}
    keep: Annotated[float, Field(gt=0, le=1)] = 0.6
    entropy_threshold: Share = 0.9
    mask_rate: Annotated[float, Field(gt=0, le=1)] = 0.5


class Rewards(Section):
    preset: Literal["default", "strict", "r1", "r2"] = "default"
    combine: Combination | None = None
    weights: dict[str, Weight] = {}
    custom: dict[str, str] = {}
    meaning: Relation | Literal["auto"] | None = "auto"
    language_model: str | None = "HuggingFaceTB/SmolLM2-135M"
    mis_checkpoint: str | None = None
    nli_model: str = "cross-encoder/nli-MiniLM2-L6-H768"
    bleurt_checkpoint: str = "Elron/bleurt-base-128"

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.custom.keys() & {*BUILT_IN_REWARDS, "bleurt"}:
            raise ValueError(f"{name!r} is a built-in scorer; give the custom reward another name")
        for name in self.weights.keys() - {*BUILT_IN_REWARDS, *self.custom}:
            raise unknown("reward", name, [*BUILT_IN_REWARDS, *self.custom])
        if not self.active:
            raise ValueError("every weight is 0; to skip reinforcement learning, set rl.steps=0")
        return self

    @property
    def combination(self) -> Combination:
        return self.combine or PRESETS[self.preset][0]

    @property
    def is_product(self) -> bool:
        """With nothing added to it."""
        return self.combination == "product" and not self.active_custom

    @property
    def active(self) -> dict[str, float]:
        """The weights in force: the preset's, 1 for each custom reward, then `weights`."""
        weights = PRESETS[self.preset][1] | dict.fromkeys(self.custom, 1.0) | self.weights
        return {name: weight for name, weight in weights.items() if weight and (self.meaning or name != "meaning")}

    @property
    def standing(self) -> list[str]:
        """The scorers that a run has whatever their weights. They rank pseudo-pairs and measure dev rewrites."""
        return list(self.by_default().active)

    def by_default(self) -> Rewards:
        """The same models under the default weights."""
        return Rewards(meaning=self.meaning, language_model=self.language_model, nli_model=self.nli_model)

    @property
    def for_ranking(self) -> list[str]:
        """Those that rank candidates, which have no round trip, nor the token ids that a custom reward is promised."""
        return [name for name in self.active if name != "mis" and name not in self.custom]

    @property
    def active_custom(self) -> dict[str, float]:
        return {name: weight for name, weight in self.active.items() if name in self.custom}


class Rl(Section):
    algorithm: Literal["reinforce", "ppo"] = "reinforce"
    steps: Count = 120
    sources: Size = 16
    samples: Size = 8
    learning_rate: Rate = 5e-4
    temperature: Rate = 1
    relative: bool = False
    fair_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    kl: Weight = 0.015
    back_translation: Weight = 0.01
    rehearsal: Weight = 0
    ppo_passes: Size = 2
    ppo_clip: Rate = 0.2


class Distill(Fit):
    steps: Count = 0
    sentences: Size = 3000
    candidates: Size = 4
    rl_steps: Count = 100


class Denoising(Fit):
    steps: Count = 4000
    epochs: Rate = 30
    batch_size: Size = 64
    learning_rate: Rate = 2e-3
    vocabulary: Size = 8000
    width: Annotated[int, Field(gt=0, multiple_of=8)] = 256
    layers: Size = 3
    noise: Annotated[float, Field(ge=0, le=0.5)] = 0.35


class Flow(Fit):
    steps: Count = 400
    epochs: Rate = 12
    batch_size: Size = 256
    learning_rate: Rate = 3e-3
    depth: Count = 1
    beta: Rate = 1
    pretraining: Count = 0
    seed: Count = 0


class Edit(Section):
    alpha: Annotated[float, Field(ge=0, le=2)] | None = None
    steps: Size = 10
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.9
    least_chance: Annotated[float, Field(gt=0, le=1)] = 0.005


class Styins(Section):
    sentences: Size = 3000
    instances: Size = 10
    noise: Weight = 0.3
    pretraining: Count = 150
    steps: Count = 16
    reconstruction: Weight = 1
    cycle: Weight = 1
    adversarial: Weight = 1
    paired: Weight = 1


class Lof(Section):
    neighbours: Annotated[int, Field(gt=0, lt=10)] = 5
    threshold: Rate = 1.5


class Dev(Section):
    sentences: Size = 200
    every: Size = 20


class Evaluation(Section):
    meaning_model: str | None = "cross-encoder/nli-MiniLM2-L6-H768"
    fluency_model: str | None = "openai-community/gpt2"
    mis_checkpoint: str | None = None
    bleurt_checkpoint: str | None = None


class Actor(Section):
    replicas: Size = 1
    gpus: Share | None = None


class Config(Section):
    method: Literal["mrrl", "flow", "styins"] = "mrrl"
    to: Annotated[str | None, BeforeValidator(lambda name: None if name is None else str(name).lower())] = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    learners: Size = 1
    gpus: Share | None = None
    actors: dict[str, Actor] = {}
    data: Data = Data()
    model: Model = Model()
    classifier: Classifier = Classifier()
    arae: Arae = Arae()
    tagger: Tagger = Tagger()
    infiller: Fit = Fit()
    pairs: Pairs = Pairs()
    filter: Filter = Filter()
    warmup: Fit = Fit()
    rewards: Rewards = Rewards()
    rl: Rl = Rl()
    distill: Distill = Distill()
    autoencoder: Denoising = Denoising()
    flow: Flow = Flow()
    edit: Edit = Edit()
    styins: Styins = Styins()
    lof: Lof = Lof()
    dev: Dev = Dev()
    evaluation: Evaluation = Evaluation()

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if self.rl.sources == self.rl.samples == 1:
            raise ValueError("rl.sources and rl.samples are both 1, which leaves nothing to compare a sample with")
        return self

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.method != "mrrl" and (self.data.scores or self.rewards.active_custom):
            raise ValueError(f"method={self.method} learns from neither data.scores nor custom rewards")
        if self.to and (self.method != "mrrl" or self.data.scores or "mis" in self.rewards.active):
            raise ValueError("`to` needs method=mrrl, without data.scores or the mis reward, which use both directions")
        if self.data.corpora[1:] and self.method != "styins":
            raise ValueError("only method=styins learns several data.corpora")
        return self

    @model_validator(mode="after")
    def _check_hardware(self) -> Self:
        batches = {f"{name}.batch_size": getattr(self, name).batch_size for name in ("infiller", "warmup", "distill")}
        for key, size in ({"rl.sources": self.rl.sources} | batches).items():
            if size < self.learners:
                raise ValueError(f"{key} is {size}, too few to share among learners={self.learners}")
        for name in self.actors.keys() - (known := {*BUILT_IN_REWARDS, "bleurt", *self.rewards.custom}):
            raise unknown("actor", name, sorted(known))
        return self

    @property
    def scorers(self) -> list[str]:
        """All that a run asks for scores."""
        if self.method == "flow":
            return self.rewards.standing
        active = self.rewards.active if self.method == "mrrl" else {}
        return list(dict.fromkeys([*self.rewards.standing, *active, self.filter.content_scorer]))

    def targets(self, styles: list[str]) -> list[int]:
        """The styles that the run learns to write."""
        if self.to and self.to not in styles:
            raise unknown("style", self.to, styles)
        return [number for number, style in enumerate(styles) if self.to in (None, style)]

    def policy_rate(self, rate: float) -> float:
        """Learning rates are given for adapters; a fully tuned model needs far smaller ones."""
        return rate * self.model.full_rate_scale if self.model.tuning == "full" else rate
