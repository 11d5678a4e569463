"""Scored sentences, the grader and the dial."""

import json
from random import Random
from statistics import fmean
from types import SimpleNamespace

import pytest
from conftest import PLAIN
from hypothesis import given
from hypothesis import strategies as st
from models import DEMO
from test_text import SWAPS, Policy, rewriter

from rlstyle import Rewriter, UserError
from rlstyle.cli import main
from rlstyle.config import Data
from rlstyle.corpus import load_corpus
from rlstyle.files import read_json
from rlstyle.graded.cues import cued_pairs
from rlstyle.graded.grader import Scale
from rlstyle.guide import Guide
from rlstyle.rewards.level import LevelReward
from rlstyle.rewards.panel import Rollouts
from rlstyle.text.edits import applied, edits_between, partly_edited

ROWS = [(f"Sentence {number}.", 1 + number % 13 / 2) for number in range(130)]


class Counting:
    """A grader that gives a point, which is one step, for each good word."""

    scale = Scale(0, 9, 5, [0, 4])

    def __call__(self, texts):
        return [sum(word in ("good", "kind", "nice") for word in text.split()) for text in texts]


def graded(write=lambda words, draw: [SWAPS.get(word, word) for word in words], nli=None):
    made = rewriter()
    back = Policy(lambda words, draw: [word.replace("good", "bad") for word in words])
    made.model.policy = [back, Policy(write)].__getitem__
    made.model.guides[0] = Guide(made.guide.habits, None, nli, Counting())
    return made


def test_scores_read_alike_from_a_spreadsheet_and_from_ratings(tmp_path):
    files = {
        "plain.tsv": "text\tscore\n" + "".join(f"{text}\t{score}\n" for text, score in ROWS),
        "saved.csv": "\ufeffOur survey;\r\n\r\nScore;Sentence\r\n"
        + "".join(f"{score};{text}\r\n".replace(".", ",", 1) for text, score in ROWS)
        + ";Not rated yet.\r\n",
        "ratings.json": json.dumps({"items": {text: {"score": score, "text": text} for text, score in ROWS}}),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    first, *others = (load_corpus(Data(scores=str(tmp_path / name))) for name in files)
    assert others == [first] * 2 and first.styles == ["high", "low"]
    assert sorted(first.scores["train"] + first.scores["dev"]) == sorted(ROWS) and len(first.scores["dev"]) == 13
    assert min(map(dict(ROWS).get, first.train[0])) > 4 > max(map(dict(ROWS).get, first.train[1]))


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", "text,mark\nHello.,1\n", "needs the columns text and score"),
        ("a.csv", "text,score\nHello.,nan\n", "'nan' is not a number"),
        ("a.csv", "text,score\n" + "Hello.,1\n" * 99, "not all with one score"),
        ("a.json", '{"items": {"a": {"score": 1}}}', "needs the columns text and score"),
        ("a.json", "[]", "neither a table nor"),
    ],
)
def test_unusable_scores_are_refused(tmp_path, name, content, complaint):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=complaint):
        load_corpus(Data(scores=str(tmp_path / name)))


@given(st.lists(st.booleans(), min_size=1, max_size=6))
def test_part_of_a_rewrite_has_some_of_its_edits_and_nothing_else(changes):
    source, rewrite = (
        " ".join(f"{n} {'new' if side and c else 'old'}{n}" for n, c in enumerate(changes)) for side in (0, 1)
    )
    parts = partly_edited(source, rewrite)
    assert sorted(part.count("new") for part in parts) == sorted([*range(1, sum(changes))] * 2)
    assert all(set(part.split()) <= {*source.split(), *rewrite.split()} for part in parts)
    assert all(len(part.split()) == 2 * len(changes) for part in parts)


def test_strength_and_level_choose_how_many_edits_stay():
    text, made = "A bad soup, rude staff, bad tea", graded()
    rungs = [made.rewrite([text], "new", strength=strength)[0] for strength in (0, 0.3, 0.7, 1)]
    assert Counting()(rungs) == [0, 1, 2, 3] and (rungs[0], rungs[3]) == (text, made.rewrite([text], "new")[0])
    assert Counting()(made.rewrite(rungs, level=2)) == [2] * 4
    assert Counting()(made.rewrite(rungs, "new", level=2)) == [2, 2, 2, 3]


def test_a_single_edit_comes_at_half_strength():
    assert [graded().rewrite(["bad tea"], "new", strength=each)[0] for each in (0.49, 0.5)] == ["bad tea", "good tea"]


def test_a_ladder_joins_the_edits_of_cues_and_samples_that_go_further_and_keep_the_meaning():
    def write(words, draw):
        swaps = [("", ""), ("two", "both"), ("not", "nice"), ("six", "kind")]
        old, new = ("one", "good") if "|" in words else swaps[draw % 4]
        return [new if word == old else word for word in words[-5:]]

    nli = SimpleNamespace(
        mutual_entailment=lambda sources, rewrites: [float("not" in text) for text in rewrites],
        contradict=lambda pairs: [False] * len(pairs),
    )
    assert graded(write, nli).rewrite(["one two not or six"], "new") == ["good two not or kind"]


@given(*[st.lists(st.sampled_from("abc"), max_size=6).map(" ".join)] * 2)
def test_a_rewrites_edits_are_apart_and_make_it(source, rewrite):
    edits = edits_between(source, rewrite)
    assert applied(source, edits) == rewrite
    assert all(first.touches(second) == (first == second) for first in edits for second in edits)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({}, "name the style"), ({"to": "new", "strength": 1.5}, "from 0 to 1"), ({"level": 10}, "from 0 to 9, not 10")],
)
def test_a_setting_off_the_dial_is_refused(options, complaint):
    with pytest.raises(UserError, match=complaint):
        graded().rewrite(["bad"], **options)


def test_cues_say_how_far_a_pair_went_and_the_reward_peaks_there():
    pair = ("bad a bad b bad", "good a good b good")
    taught = cued_pairs([pair] * 30, 1, Counting(), Random(0))
    assert {(x, y.count("good")) for x, y in taught} == {(f"{n} | {pair[0]}", n) for n in (1, 2, 3)}
    assert cued_pairs([pair], 0, Counting(), Random(0)) == []

    reward = object.__new__(LevelReward)
    vars(reward).update(grader=Counting(), grades={})
    outputs = ["so " + "good " * count for count in range(5)]
    near, far = (reward(Rollouts(["so"] * 5, outputs, 1, steps=[steps] * 5)) for steps in (2, 0))
    assert near[0] < near[1] < near[2] == 1 > near[3] > near[4] and far == sorted(far) and far[2] == 0.5


def test_any_run_scores_and_has_a_strength(tiny_run, capfd):
    made, source = Rewriter.load(tiny_run), DEMO / "test.negative.txt"
    lines = source.read_text().splitlines()
    main(["score", str(tiny_run), str(source)])
    printed = capfd.readouterr()
    assert list(map(float, printed.out.split())) == pytest.approx(made.score(lines), abs=1e-3)
    assert "of positive" in printed.err and made.score([" ", " ".join(lines * 30)]) == [
        None,
        pytest.approx(0.1, abs=0.2),
    ]
    rungs = [made.rewrite(lines, "positive", strength=strength) for strength in (0, 0.25, 0.5, 1)]
    low, quarter, half, high = (fmean(made.score(rung)) for rung in rungs)
    assert rungs[0] == lines and low <= quarter < half <= high
    with pytest.raises(UserError, match=r"trained with data\.scores"):
        made.rewrite(lines, level=1)


def test_a_run_with_scores_grades_on_their_scale_from_training_to_the_report(tmp_path, train_here, capfd):
    lines = (DEMO / "train.negative.txt").read_text().splitlines()
    scores, run = tmp_path / "scores.tsv", tmp_path / "run"
    rows = [f"{line[:-1]}{' !' * (n % 5) or '.'}\t{2 + n % 5}\n" for n, line in enumerate(lines)]
    scores.write_text("text\tscore\n" + "".join(rows))
    train_here(run, *PLAIN, f"data={{folder: null, scores: {scores}}}", "pairs.sentences=60", "rl.steps=4")
    assert read_json(run / "run.json")["rewards"][0].endswith("(the grader)")
    made, calm = Rewriter.load(run), (DEMO / "test.negative.txt").read_text().splitlines()
    loud = [f"{line[:-1]}!!!!" for line in calm]
    assert 2 <= fmean(made.score(calm)) < 3 and 5 < fmean(made.score(loud)) <= 6
    assert made.score(["It wasn't good, Ann."]) == made.score(["It was n't good , Ann ."])
    assert fmean(made.score(made.rewrite(loud, level=2))) < fmean(made.score(made.rewrite(loud, level=5.5)))

    main(["report", str(run)])
    assert "to high, 0.75" in (run / "report.html").read_text()
    capfd.readouterr()
    main(["evaluate", str(run), "--json"])
    dial = json.loads(capfd.readouterr().out)["dial"]
    assert dial["the grader's Spearman"] > 0.8 and dial["grade at 0"] <= dial["grade at 1"]
