import itertools
import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import DEMO, TEXTS
from rapidfuzz.distance import Levenshtein
from safetensors.torch import save_file
from transformers import RobertaForSequenceClassification, RobertaModel

from rlstyle import UserError
from rlstyle.config import Fit, Rewards
from rlstyle.policy import hardware
from rlstyle.rewards.arae import AdversarialSimilarity, critic_loss, train_arae
from rlstyle.rewards.bleurt import Bleurt
from rlstyle.rewards.content import ContentReward, edit_distance
from rlstyle.rewards.custom import CustomReward
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.rewards.meaning import Nli
from rlstyle.rewards.mis import RoundTripReward
from rlstyle.rewards.naturalness import NaturalnessReward
from rlstyle.rewards.panel import Panel, Rollouts, combine
from rlstyle.rewards.textcnn import StyleClassifier, train_classifier
from rlstyle.tiny import tiny_encoder_config, train_tokenizer

TRAIN = [(DEMO / f"train.{style}.txt").read_text().splitlines() for style in ("negative", "positive")]


def to_positive(reward, source, *outputs):
    return reward(Rollouts([source] * len(outputs), list(outputs), 1))


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("lexicon")
    Lexicon.build(TRAIN, lambda words: torch.randn(len(words), 256)).save(folder)
    return folder


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    """A tokenizer saved in tmp_path, and a way to configure a tiny model for it."""
    monkeypatch.setattr(hardware, "cpu_has", lambda *features: False)
    torch.manual_seed(0)
    tokenizer = train_tokenizer(TEXTS, 300)
    tokenizer.save_pretrained(tmp_path)
    return tokenizer, lambda **settings: tiny_encoder_config(len(tokenizer), initializer_range=0.2, **settings)


def test_the_lexicon_is_fair_to_a_small_style():
    built = Lexicon.build([["the soup was bad"] * 10, ["the soup was good"] * 1000], lambda w: torch.randn(len(w), 4))
    leaning = {word: built.leaning(1)[built.index[word]].item() for word in ("bad", "soup", "good")}
    assert leaning == pytest.approx({"bad": -math.log(11), "soup": 0, "good": math.log(11)})


def test_the_classifier_learns_and_ignores_padding(lexicon, tmp_path):
    train_classifier(tmp_path, Lexicon.load(lexicon), TRAIN, TRAIN, Fit(steps=150, epochs=9, learning_rate=3e-3))
    reward = StyleClassifier(lexicon, tmp_path)
    good, bad, empty, _ = to_positive(reward, "", "The staff were friendly.", "The staff were rude.", "", "so " * 30)
    assert good > 0.8 > 0.2 > bad > empty == 0
    assert to_positive(reward, "", "The staff were friendly.") == pytest.approx([good])


def test_content_prefers_an_edit_of_style_words(lexicon):
    copy, honest, *cheats, empty = to_positive(
        ContentReward(lexicon),
        "The waiter at Okonkwo was rude to my mother.",
        "the waiter at okonkwo was rude to my mother .",
        "The waiter at Okonkwo was friendly to my mother.",
        "The waiter at Zanzibar was friendly to my mother.",
        "The waiter was friendly.",
        "The waiter at Okonkwo was friendly friendly friendly to my mother.",
        "Great food!",
        "",
    )
    assert copy == pytest.approx(1) and copy > honest > max(cheats) > empty == 0


@given(st.text("abc", min_size=1, max_size=8), st.text("abc", min_size=1, max_size=8))
def test_edit_distance_with_unit_costs_is_levenshteins(old, new):
    substitute = torch.tensor([[[float(a != b) for b in new] for a in old]])
    assert edit_distance(torch.ones(1, len(old)), torch.ones(1, len(new)), substitute) == Levenshtein.distance(old, new)


@pytest.mark.parametrize("figure", ["40", "_num_"])
def test_content_would_sooner_lose_two_words_than_a_figure(lexicon, figure):
    source = f"We waited {figure} minutes for the soup."
    lost, shorter = to_positive(
        ContentReward(lexicon), source, source.replace(figure, "great"), source.replace(" for the", "")
    )
    assert lost < shorter


def test_arae_codes_keep_content(lexicon, tmp_path):
    audit = train_arae(tmp_path, Lexicon.load(lexicon), TRAIN, Fit(steps=120, epochs=9, learning_rate=3e-3))
    sources, rewrites = ((DEMO / f"test.negative{end}").read_text().splitlines() for end in (".txt", ".ref0.txt"))
    reward = AdversarialSimilarity(lexicon, tmp_path)
    related, unrelated = (torch.tensor(reward(Rollouts(sources, ys, 1))) for ys in (rewrites, rewrites[::-1]))
    assert (related > unrelated).float().mean() > 0.9
    assert audit["unrelated_cosine"] < related.mean() - 0.2


def test_the_critics_loss():
    critic = torch.nn.Linear(2, 1, bias=False)
    critic.weight.data = torch.tensor([[3.0, 4.0]])
    # f(fake) - f(real) + 0.1 * (5 - 1) ** 2
    assert critic_loss(critic, torch.tensor([[1.0, 0]]), torch.tensor([[0, 1.0]])).item() == pytest.approx(2.6)


def test_naturalness_prefers_word_order_and_ignores_its_batch(tiny_run):
    backbone, infillers = (next((tiny_run / "stages").glob(f"{name}-*")) for name in ("backbone", "infillers"))
    reward, sources = NaturalnessReward(backbone, infillers, "fp32"), TRAIN[0][:40]
    fluent = reward(Rollouts(sources, TRAIN[1][:40], 1))
    scrambled = reward(Rollouts(sources, [" ".join(text.split()[::-1]) for text in TRAIN[1][:40]], 1))
    assert sum(fluent) > sum(scrambled) + 4
    assert to_positive(reward, sources[3], TRAIN[1][3], "", "Żółć ☃")[:2] == pytest.approx([fluent[3], 0], abs=1e-4)


@torch.no_grad()
def test_mis_loads_the_published_layout_and_follows_its_formula(encoder, tmp_path):
    tokenizer, configure = encoder
    roberta, size = RobertaModel(configure(), add_pooling_layer=False).eval(), configure().hidden_size
    dense, output = torch.nn.Linear(size, size), torch.nn.Linear(2 * size, 1)
    parts = {"roberta": roberta, "classifier.dense": dense, "classifier.out_proj_adjusted": output}
    configure().save_pretrained(tmp_path)
    weights = {f"{part}.{name}": w for part, module in parts.items() for name, w in module.state_dict().items()}
    save_file(weights, tmp_path / "model.safetensors")

    def half(a, b):
        return dense(roberta(**tokenizer(a, b, return_tensors="pt"))[0][0, 0]).tanh()

    expected = [output(torch.cat([half(a, b), half(b, a)])).sigmoid().item() for a, b in itertools.pairwise(TEXTS[:4])]
    reward = RoundTripReward(str(tmp_path), "unused")
    assert reward(Rollouts(TEXTS[1:4], ["unused"] * 3, 1, TEXTS[:3])) == pytest.approx(expected, abs=1e-5)

    roberta.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="not a MIS checkpoint"):
        RoundTripReward(str(tmp_path), "unused")


@torch.no_grad()
def test_mutual_entailment_multiplies_both_directions(encoder, tmp_path):
    tokenizer, configure = encoder
    model = RobertaForSequenceClassification(configure(id2label={0: "NEUTRAL", 1: "X", 2: "ENTAILMENT"})).eval()
    model.save_pretrained(tmp_path)
    there, back = (
        model(**tokenizer(*pair, return_tensors="pt"))[0].softmax(1)[0, 2] for pair in (TEXTS[:2], TEXTS[1::-1])
    )
    assert Nli(tmp_path).mutual_entailment(TEXTS[:1], TEXTS[1:2]) == pytest.approx([float(there * back)], abs=1e-5)
    with pytest.raises(UserError, match="not a BLEURT checkpoint"):
        Bleurt(str(tmp_path))


@torch.no_grad()
def test_bleurt_reads_the_reference_first(encoder, tmp_path):
    tokenizer, configure = encoder
    model = RobertaForSequenceClassification(configure(num_labels=1)).eval()
    model.save_pretrained(tmp_path)
    expected = model(**tokenizer(TEXTS[0], TEXTS[1], return_tensors="pt"))[0].item()
    assert to_positive(Bleurt(str(tmp_path)), TEXTS[0], TEXTS[1]) == pytest.approx([expected], abs=1e-5)


def test_weights_are_exponents_in_a_product_and_factors_in_a_sum():
    scores = {"style": [0.5, 1], "content": [0.8, -1], "naturalness": [0.25, 1], "mine": [-1, 2]}
    settings = {"weights": {"content": 2, "naturalness": 0.5, "mine": 0.1}, "custom": {"mine": "a:b"}}
    assert combine(scores, Rewards(**settings)) == pytest.approx([0.5 * 0.64 * 0.5 - 0.1, 0.2])
    assert combine(scores, Rewards(**settings, combine="sum")) == pytest.approx([0.5 + 1.6 + 0.125 - 0.1, -0.3])


def by_length(prompts, completions, target_style, **_):
    return [
        len(y) - len(x) if y and to == "b" else None
        for x, y, to in zip(prompts, completions, target_style, strict=True)
    ]


async def by_length_later(**arguments):
    return by_length(**arguments)


@pytest.mark.parametrize("function", ["by_length", "by_length_later"])
def test_a_custom_reward_is_called_as_trl_calls_it(function):
    assert to_positive(CustomReward(f"test_rewards:{function}", Path.cwd(), ["a", "b"]), "ab", "abcde", "") == [3, 0]


@pytest.mark.parametrize(("scores", "message"), [([1, math.nan], "'mine' gave nan for 'y'"), ([1], "1 scores for 2")])
def test_a_broken_reward_is_named(scores, message):
    panel = Panel()
    panel.add("mine", lambda: lambda rollouts: scores)
    with pytest.raises(UserError, match=message):
        panel.score(["mine"], Rollouts(["a", "b"], ["x", "y"], 1))
