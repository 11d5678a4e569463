"""The parts of the method, without Ray."""

import itertools
import math
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import TEXTS, new_policy

from rlstyle.config import Filter, Rewards, Rl, Tagger
from rlstyle.mrrl.asides import Asides
from rlstyle.mrrl.crf import Crf
from rlstyle.mrrl.masking import choose_masks, openings, pieces, style_entropy
from rlstyle.mrrl.pairs import select_pairs
from rlstyle.mrrl.prompts import Prompt
from rlstyle.mrrl.rehearsal import triage
from rlstyle.mrrl.shaping import priced, relative
from rlstyle.mrrl.swaps import Swapper, edited
from rlstyle.mrrl.tagger import train_and_tag, word_states
from rlstyle.mrrl.update import Updater
from rlstyle.policy.learner import Learner
from rlstyle.policy.likelihood import Group
from rlstyle.rewards.lexicon import UNKNOWN, Lexicon, WordList
from rlstyle.rewards.panel import Panel, Rollouts
from rlstyle.words import words

SOURCES = [[Prompt("The soup."), Prompt("A bad day."), Prompt("No.")]] * 2


def panel_of(**rewards):
    panel = Panel()
    panel.rewards = rewards
    return panel


def updater(reward, name="style", end_bias=5, rate=3e-3, **settings):
    policies = [new_policy(tokens=(2, *range(70, 90))) for _ in range(2)]
    for policy in policies:
        policy.backbone.model.final_logits_bias[0, policy.codec.end] = end_bias
    rewards = Rewards(preset="r1", weights={"style": 0, "asr": 0, name: 1})
    learners, rl = [Learner(policy, rate) for policy in policies], Rl(**{"kl": 0, "back_translation": 0} | settings)
    return Updater(learners, [policy.snapshot() for policy in policies], panel_of(**{name: reward}), rewards, rl)


def weights(updater):
    return torch.cat([weight.detach().flatten() for learner in updater.learners for weight in learner.parameters])


def short(rollouts):
    return [-len(text) / 10 for text in rollouts.outputs]


@given(st.integers(0, 99), st.integers(1, 4))
def test_the_crf_agrees_with_enumeration(seed, length):
    torch.manual_seed(seed)
    crf, emissions, inside = Crf(2), torch.randn(1, 4, 2), torch.arange(4)[None] < length
    crf.transitions.data = torch.randn(2, 2)
    paths = list(itertools.product((0, 1), repeat=length))
    scores = [
        sum(emissions[0, i, t] for i, t in enumerate(path)) + sum(crf.transitions[e] for e in itertools.pairwise(path))
        for path in paths
    ]
    for path, expected in zip(paths, torch.stack(scores).log_softmax(0), strict=True):
        tags = torch.tensor([[*path, *[1] * (4 - length)]])
        assert crf.log_likelihood(emissions, tags, inside).item() == pytest.approx(expected.item(), abs=1e-5)
    assert tuple(crf.decode(emissions, inside)[0, :length].tolist()) == paths[torch.stack(scores).argmax()]


def test_the_tagger_learns_words_from_the_encoder():
    labels = [[word == "was" for word in words(text)] for text in TEXTS]
    tags = train_and_tag(word_states(new_policy().backbone, TEXTS), labels, Tagger(steps=200, epochs=99))
    assert sum(found == wanted for found, wanted in zip(tags, labels, strict=True)) > 0.95 * len(TEXTS)


def confidence(rows):
    """Each word's id is its evidence for the style, in tenths of a logit."""
    return [1 / (1 + math.exp(-sum(word for word in row if word != UNKNOWN) / 10)) for row in rows]


@pytest.mark.parametrize(
    ("row", "tagged", "rate", "masks"),
    [
        ([0, 30, 0, 20, 0, 5], [], 1.0, {1, 3}),  # What is left gives 0.62, or 0.96 bits.
        ([0, 30, 0, 20, 0, 5], [0], 1.0, {0, 1, 3}),
        ([0, 30, 0, 20, 0, 5], [0, 3], 0.2, {3}),
        ([60, 10, -40], [], 1.0, {0}),  # The classifier changes its mind.
        ([2, 0], [], 1.0, set()),
    ],
)
def test_masking_stops_when_the_style_is_gone(row, tagged, rate, masks):
    assert choose_masks([row], [[place in tagged for place in range(len(row))]], confidence, 0.9, rate) == [masks]
    assert (style_entropy(0.5), style_entropy(1)) == (1, 0)


@given(st.lists(st.lists(st.integers(2, 50), min_size=1, max_size=9), min_size=1, max_size=4), st.floats(0.1, 1))
def test_masking_never_passes_its_rate(rows, rate):
    masks = choose_masks(rows, [[True] * len(row) for row in rows], confidence, 1.0, rate)
    assert [len(mask) for mask in masks] == [int(rate * len(row)) for row in rows]


def test_neighbouring_masks_merge():
    assert pieces("The food wasn't Very good, Ann.", {0, 3, 4, 5}) == ["", " food was", ", Ann."]


def test_a_sentence_opens_with_its_commonest_words():
    common = WordList(["", " ", "could", "you", "please", "the", "why", "?", "."])
    assert openings("Thanks. Could you please fix the page? Why?", common) == [[2, 3, 4], [9]]


def test_an_opening_or_ending_costs_once_it_is_everywhere():
    rollouts = Rollouts(["Go now."] * 4, ["Thanks. Go now.", "Hi, go now.", "Go now. Why?", "Come on now!"], 1)
    assert priced([1, 1, 2, 1], rollouts, [10, 1, 8, 1], 0.2) == pytest.approx([0.4**4, 1, 2 * 0.5**4, 1])
    replaced = Rollouts(["Could you go?"] * 2, ["Why not go?", "Could you leave?"], 1)
    assert priced([1, 1], replaced, [5, 5], 0.2) == pytest.approx([0.4**4, 1])
    assert priced([1, 1], replaced, [5, 5], 0.5) == [1, 1]


@given(st.lists(st.floats(0.01, 1), min_size=4, max_size=4), st.floats(0.001, 10))
def test_relative_rewards_have_no_scale_and_lift_the_harder_source(totals, factor):
    counts, owners = [1, 3, 2, 2], [0, 0, 1, 1]
    worths = relative(totals, counts, owners)
    assert relative([factor * total for total in totals], counts, owners) == pytest.approx(worths)
    hard, _, easy, _ = relative([total * scale for scale in (0.1, 1) for total in totals[:2]], [1, 3, 1, 3], owners)
    assert 0.3 * easy < hard < easy


def test_lone_samples_keep_their_differences_and_zeros_stay():
    assert relative([1, 3], [1, 1], [0, 1]) == [0.5, 1.5] and relative([0, 0], [1, 2], [0, 0]) == [0, 0]


def test_pairs_clear_both_thresholds_and_the_best_is_kept():
    style = {"x": 0.98, "vague": 0.6, "best": 0.99, "good": 0.96, "far": 1.0, "weak": 0.9}
    panel = panel_of(
        style=lambda rollouts: [style[text] for text in rollouts.outputs],
        content=lambda rollouts: [0.1 if text == "far" else 0.9 for text in rollouts.outputs],
        **dict.fromkeys(("naturalness", "residue", "meaning"), lambda rollouts: [1.0] * len(rollouts.outputs)),
    )
    limits = Filter(style_threshold=0.95)
    offered = [("x", ["good", "best", "far", "weak", "x", ""]), ("vague", ["best"])]
    assert select_pairs(panel, offered, 1, limits, Rewards(), 1) == [("x", "best")]
    assert select_pairs(panel, [("x", ["far", "weak"])], 1, limits, Rewards(), 1) == []
    assert select_pairs(panel, [("x", ["good"]), ("far", ["best"])], 1, limits, Rewards(), 0.5) == [("far", "best")]


@pytest.mark.parametrize(
    ("text", "replacements", "expected"),
    [
        ("Slow service, I can't wait.", {0: "fast", 5: ""}, "Fast service, I can wait."),
        ("i wo n't go", {2: ""}, "i will go"),
        ("It isn't good", {2: "really"}, "It is really good"),
        ("Not good at all", {0: ""}, "Good at all"),
        ("寿司がまずい", {3: "う", 4: "ま"}, "寿司がうまい"),
    ],
)
def test_a_swap_fits_into_its_sentence(text, replacements, expected):
    assert edited(text, replacements) == expected


def test_asides_are_traded_for_the_other_styles():
    lexicon = Lexicon(["", " ", "ugh", "thanks", "hi"], torch.tensor([0, 0, -2, 2, 1.0]), torch.zeros(5, 1))
    lines = ["Hi, is it up?", "Is it? Thanks!", "Well, it is."] * 2 + ["Thanks Bob! It is."]
    borrow = Asides(lexicon, lines, 1, Random(0))
    assert set(borrow("Ugh, fix it.", 20, "Ugh")) == {"Fix it.", "Hi, fix it.", "Fix it. Thanks!"}
    assert len({borrow("Fix it.", 1, f"Fix {n}")[1] for n in range(20)}) == 1
    assert len({borrow("Fix it.", 1, f"{n} fix")[1] for n in range(20)}) == 2


def test_a_word_gives_way_to_its_kin_in_the_other_style():
    vectors = torch.tensor([[0, 0], [0, 0], [1, 0], [1, 0], [0.8, 0.6], [0, 1]])
    lexicon = Lexicon(["", " ", "slow", "slowly", "fast", "tasty"], torch.tensor([0, 0, -3, -2, 2, 3.0]), vectors)
    rewrites = Swapper(lexicon, 1, Random(0))("so slow !", {1}, 20)
    assert rewrites[:2] == ["so fast !", "so !"] and "so slowly !" not in rewrites


@pytest.mark.parametrize("settings", [{}, {"algorithm": "ppo"}, {"samples": 1}], ids=["reinforce", "ppo", "one sample"])
def test_updates_raise_the_reward(settings):
    trainer = updater(short, end_bias=1, **settings)
    rewards = [trainer.update([SOURCES[0] * 3] * 2, (step,))[0]["reward"] for step in range(14)]
    assert sum(rewards[-3:]) > 0.5 * sum(rewards[:3])


def test_one_pass_of_ppo_is_reinforce_and_two_are_not():
    trainers = [updater(short), *(updater(short, algorithm="ppo", ppo_passes=passes) for passes in (1, 2))]
    for trainer in trainers:
        trainer.update(SOURCES, (0,))
    torch.testing.assert_close(weights(trainers[0]), weights(trainers[1]))
    assert not torch.allclose(weights(trainers[0]), weights(trainers[2]))


def test_the_kl_penalty_holds_the_policy_near_its_start():
    def drift(kl):
        trainer = updater(short, end_bias=1, rate=5e-4, kl=kl)
        return [trainer.update(SOURCES, (step,))[0]["kl"] for step in range(24)]

    free, held = drift(0), drift(3)
    assert free[0] == pytest.approx(0, abs=1e-4)
    assert sum(held[-4:]) < 0.5 * sum(free[-4:])


def test_a_low_temperature_explores_less():
    cold, warm = (updater(short, end_bias=1, temperature=each).update(SOURCES, (0,))[0] for each in (0.01, 1))
    assert cold["distinct"] < warm["distinct"]


def test_equal_rewards_change_nothing():
    trainer = updater(lambda rollouts: [0.3] * len(rollouts.outputs))
    before = weights(trainer)
    trainer.update(SOURCES, (0,))
    assert torch.equal(weights(trainer), before)


def test_empty_outputs_are_harmless():
    trainer = updater(short, name="mis", end_bias=99, kl=0.1, back_translation=1)
    metrics = trainer.update(SOURCES, (0,))[0]
    assert (metrics["length"], metrics["reward"]) == (1, 0)
    assert weights(trainer).isfinite().all()


def test_back_translation_teaches_the_other_policy_to_recover_the_source():
    trainer, shown = updater(short, end_bias=1, back_translation=1), []
    trainer.learners[0].learn = lambda experiences, examples, **_: shown.extend(examples) or 0.0
    trainer.update([[Prompt("One.")], [Prompt("Two.")]], (0,))
    assert [target for _, target in shown] == trainer.learners[0].policy.codec.targets(["Two."])


def test_a_rewrite_that_already_lands_is_rehearsed_and_not_explored():
    trainer, prompts = updater(short, end_bias=1), SOURCES[0]
    start = trainer.references[0]
    kept = start.codec.decode(start.greedy(start.codec.sources(["The soup.", "No."])))
    panel = panel_of(style=lambda rollouts: [0.8 if "bad" in x else 0.95 for x in rollouts.sources])
    assert triage(prompts, start, panel, 0) == ([prompts[1]], [("The soup.", kept[0]), ("No.", kept[1])])
    assert triage(prompts[::2], start, panel, 0) == ([prompts[0]], [("No.", kept[1])])  # One is always explored.


def test_rehearsal_holds_a_rewrite_against_the_reward():
    def loss(rehearsal):
        trainer = updater(short, end_bias=1, rate=1e-3, rehearsal=rehearsal)
        policy, pair = trainer.learners[0].policy, ("The soup.", "h h h")
        for step in range(8):
            trainer.update([SOURCES[0], []], (step,), [[pair], []])
        ((source, target),) = policy.codec.examples([pair])
        return -policy.log_probs([Group(source, [target])]).sum().item()

    assert loss(50) < loss(0) - 1


def test_the_round_trip_rewards_both_policies():
    # Only trips that start with policy 1 differ in reward, so policy 0 can learn only from the way back.
    trainer = updater(lambda rollouts: [len(text) * rollouts.target for text in rollouts.round_trips], "mis", 1)
    before = weights(trainer).chunk(2)
    trainer.update(SOURCES, (0,))
    assert not any(map(torch.equal, weights(trainer).chunk(2), before, strict=True))
