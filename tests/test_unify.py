import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_text import rewriter

from rlstyle import Rewriter
from rlstyle.cli import main
from rlstyle.unify.outliers import alarm_for, documents, flagged, oddness
from rlstyle.unify.strays import stray_alarm

GOOD = ["The soup was good.", "The room was good.", "Our host was good.", "The view was good.", "It was all good."]


class Classifier:
    def log_odds(self, texts):
        return [6 * (("good" in text) - ("bad" in text)) for text in texts]


@pytest.fixture
def unifier(monkeypatch):
    made = rewriter()
    made.model.guides[0] = replace(made.guide, classifier=Classifier())
    monkeypatch.setattr("rlstyle.rewriter.Rewriter", lambda run: made)
    return made


@pytest.mark.parametrize(
    ("odds", "majority", "odd"),
    [
        ([], None, []),
        ([6], 1, []),
        ([6, -6], None, []),
        ([6, 6, -6], None, []),
        ([-6, 6, -6, -6], 0, [1]),
        ([6] * 7 + [-6] * 3, 1, [7, 8, 9]),
        ([6] * 6 + [-6] * 4, None, []),
        ([0] * 10, None, []),
        ([6] * 9 + [-4], 1, [9]),
        ([6] * 999 + [-4], 1, []),
        ([6] * 900 + [-4] * 100, 1, list(range(900, 1000))),
    ],
)
def test_a_sentence_is_odd_against_a_clear_majority(odds, majority, odd):
    found, scores = oddness(odds)
    assert (found, list(np.flatnonzero(flagged(scores, 0.5)))) == (majority, odd)


@pytest.mark.parametrize(
    ("scores", "odd"), [([0.1, 0.2], []), ([0.4, 0.6, 0.1], [1]), ([0.6, 0.6], [0, 1]), ([0.9, 0.6, 0.99], [0, 2])]
)
def test_only_the_oddest_sentence_is_flagged_on_slight_evidence(scores, odd):
    assert list(np.flatnonzero(flagged(np.array(scores), 0.3))) == odd


@given(st.lists(st.floats(-900, 900), max_size=30))
def test_oddness_treats_the_styles_alike(odds):
    (majority, scores), (mirrored, same) = oddness(odds), oddness([-each for each in odds])
    assert {majority, mirrored} in ({None}, {0, 1}) and scores == pytest.approx(same, abs=1e-6)


def test_the_alarm_leaves_most_consistent_documents_alone():
    chance = np.random.default_rng(0)
    dev, test = ([chance.normal(mean, 6**0.5, 2000) for mean in (-3, 3)] for _ in range(2))
    alarm = alarm_for([[[each] for each in pile] for pile in dev])
    peaks = [oddness([test[style][row] for style, row in rows])[1].max() for rows, _ in documents([2000] * 2, False)]
    assert 0.8 < np.mean(np.array(peaks) <= alarm) < 0.9


def test_only_the_odd_sentences_change(unifier):
    text = "\ufeff# A bad day\r\n\r\n{0}  {1}\r\n- The **staff** was {adjective}. {2}\r\n```\r\nbad\r\n```\r\n{3} {4}"
    result = unifier.unify(text.format(*GOOD, adjective="bad"))
    assert (result.text, result.majority) == (text.format(*GOOD, adjective="good"), "new")
    assert [(each.line, each.text) for each in result.findings] == [(4, "The **staff** was bad.")]


@pytest.mark.parametrize(
    ("usual", "last", "findings"),
    [
        (GOOD, "The blasted pie was good.", [("The blasted pie was good.", None)]),
        (GOOD, "The awful pie was good.", [("The awful pie was good.", "The very nice pie was good.")]),
        (GOOD, "The darn pie was good.", []),
        (["The blasted tea was good.", *GOOD], "The blasted pie was good.", []),
        (GOOD[:2], "The blasted pie was good.", []),
        ([text.lower() for text in GOOD], "The pie was good.", [("The pie was good.", "the pie was good.")]),
        ([text.lower() for text in GOOD], "McAllister was good.", []),
        (GOOD, "the pie was good.", []),
    ],
)
def test_a_sentence_may_stand_alone_by_a_marked_word_or_its_capital(unifier, usual, last, findings):
    unifier.guide.habits.marked = {"blasted": 2, "awful": 2, "darn": 0.5}
    result = unifier.unify("\n\n".join([*usual, *usual, last]))
    assert [(each.text, each.rewrite) for each in result.findings] == findings


@pytest.mark.parametrize(("entailment", "rewrite"), [(0.9, "The pie was good."), (0.1, None)])
def test_where_styles_say_the_same_a_repair_must_too(unifier, entailment, rewrite):
    nli = SimpleNamespace(
        mutual_entailment=lambda firsts, _: [entailment] * len(firsts), contradict=lambda pairs: [False] * len(pairs)
    )
    unifier.model.guides[0] = replace(unifier.guide, nli=nli)
    assert [each.rewrite for each in unifier.unify("\n".join([*GOOD, "The pie was bad."])).findings] == [rewrite]


def test_the_alarm_for_marked_words_rises_where_they_are_usual():
    marked, plain = {"blasted": 2.0}, ["It was good."] * 99
    assert stray_alarm([plain, plain], marked) < 2 <= stray_alarm([plain, [*plain, *["A blasted pie."] * 9]], marked)


def test_the_command_checks_shows_and_writes_only_when_asked(unifier, tiny_run, tmp_path, capfd):
    def unify(*words):
        main(["unify", str(tiny_run), str(link), *words])
        return capfd.readouterr().out

    text, file, link = "\r\n".join([*GOOD, "The café was bad.", ""]), tmp_path / "notes.md", tmp_path / "link.md"
    file.write_bytes(text.encode())
    file.chmod(0o600)
    link.symlink_to(file)
    with pytest.raises(SystemExit, match=r"^1$"):
        unify("--check")
    assert capfd.readouterr().out == f"{link}:6: The café was bad.\n"
    assert unify() == text.replace("bad", "good")
    assert "\n-The café was bad.\r\n+The café was good.\r\n" in unify("--diff")
    finding = json.loads(unify("--json"))
    assert finding.pop("score") > 0.9
    assert finding == {"file": str(link), "line": 6, "text": "The café was bad.", "rewrite": "The café was good."}
    assert file.read_bytes() == text.encode()
    assert unify("--in-place") == unify("--check") == ""
    assert file.read_bytes() == text.replace("bad", "good").encode() and file.stat().st_mode & 0o777 == 0o600


def test_an_undecodable_file_stops_the_command_before_any_change(unifier, tiny_run, tmp_path):
    text, first, second = "\n".join([*GOOD, "The café was bad."]), tmp_path / "a.txt", tmp_path / "b.txt"
    first.write_bytes(text.encode())
    second.write_bytes(text.encode("cp1252"))
    with pytest.raises(SystemExit, match=r"b\.txt, line 6: not UTF-8"):
        main(["unify", str(tiny_run), str(first), str(second), "--in-place"])
    main(["unify", str(tiny_run), str(second), "--in-place", "--encoding", "cp1252"])
    assert (first.read_bytes(), second.read_bytes()) == (text.encode(), text.replace("bad", "good").encode("cp1252"))


def test_a_trained_run_finds_the_odd_sentence(tiny_run):
    made = Rewriter.load(tiny_run)
    negative, positive = made.run.corpus().train
    result = made.unify("\n".join([*positive[:4], negative[0], *positive[4:9]]), check=True)
    assert (result.majority, [(each.line, each.rewrite) for each in result.findings]) == ("positive", [(5, None)])
