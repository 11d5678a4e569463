"""Pairs from a language model."""

import pytest
import torch
from conftest import PLAIN, stage_folders

from rlstyle.config import Rewards
from rlstyle.files import read_json
from rlstyle.mrrl import tutor as module
from rlstyle.mrrl.opposites import EXAMPLES, few_shot_prompt
from rlstyle.mrrl.tutor import Tutor
from rlstyle.rewards.lexicon import Lexicon

NAME = Rewards().language_model  # Smaller than a real tutor, and already downloaded.
PROMPT, CUE = few_shot_prompt([pair[::-1] for pair in EXAMPLES], "positive", "negative")
TEXTS = ["The soup was hot.", "Our waiter was very polite and the tables were clean.", "I love it!"]


@pytest.fixture(scope="module")
def tutor(pretrained):
    return Tutor(NAME)


def pushes(tutor, **leanings):
    return tutor.pushes(Lexicon(list(leanings), torch.tensor([*leanings.values()]).float(), torch.empty(0)), 0)


def test_texts_that_share_a_row_are_answered_as_if_alone(tutor, monkeypatch):
    away = pushes(tutor, hot=3, polite=3, clean=3, love=3)
    together = tutor.answer(PROMPT, TEXTS, CUE, away)
    monkeypatch.setattr(module, "TEXTS_AT_ONCE", 1)
    assert together == tutor.answer(PROMPT, TEXTS, CUE, away)
    assert together[0] == "The soup was cold." and "rude" in together[1]


def test_the_lexicon_sways_the_choice_and_a_runaway_is_dropped(tutor):
    assert "cold" not in tutor.answer(PROMPT, TEXTS[:1], CUE, 5 * pushes(tutor, cold=3))[0]
    assert tutor.answer(PROMPT, TEXTS[:1], CUE, 50 * pushes(tutor, cold=-3)) == [""]


def test_a_tutor_takes_the_place_of_infilling(run_copy, train_here, pretrained):
    train_here(run_copy, *PLAIN, f"pairs={{tutor: {NAME}, sentences: 16}}", "rl.steps=0", "--overwrite")
    folders = stage_folders(run_copy)
    assert "tutor" in folders and not {"tagger", "infills"} & folders.keys()
    pairs = read_json(run_copy / "stages" / folders["pairs"] / "pairs.json")
    assert min(map(len, pairs)) >= 8
    assert all(rewrite[0].isupper() and " ." not in rewrite for _, rewrite in pairs[0] + pairs[1])


def test_styles_that_say_the_same_have_no_opposites(run_copy, train_here):
    with pytest.raises(SystemExit, match="these styles say the same"):
        train_here(run_copy, *PLAIN, f"pairs.tutor={NAME}", "rewards.meaning=same", "--overwrite")
