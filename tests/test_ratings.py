"""Crowd ratings, through the command."""

import csv
import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlstyle.cli import main
from rlstyle.graded.sheets import escaped, unescaped

HEADER = "item,worker,score\n"


@pytest.fixture
def ratings(tmp_path, capsys):
    def run(text, *options):
        (tmp_path / "in.csv").write_text(text)
        main(["ratings", str(tmp_path / "in.csv"), *map(str, options)])
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in options else printed

    return run


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_guessers_are_dropped_and_no_item_loses_its_score(ratings):
    chance, guessers = Random(0), ["w0", "w1", "w2"]
    rows = [f"i{i},w{w},{chance.randint(1, 7) if w < 3 else 1 + i % 7}" for i in range(60) for w in range(10)]
    result = ratings(HEADER + "\n".join([*rows, "lonely,w0,2"]), "--json")
    assert result["dropped"] == guessers and result["workers"]["w0"] < 0.2 < 0.9 < result["workers"]["w9"]
    assert all(result["items"][f"i{i}"]["score"] == result["items"][f"i{i}"]["label"] == 1 + i % 7 for i in range(60))
    assert result["items"]["lonely"]["score"] == 2
    assert result["agreement"]["before"]["kendall"] < 0.6 and result["agreement"]["after"]["kendall"] == pytest.approx(
        1
    )


def test_agreement_is_a_mean_over_groups_however_the_file_was_saved(ratings):
    scores = {"g1": {"a": "1234", "b": "1243", "c": "5555"}, "g2": {"a": "123", "b": "321"}}
    rows = [(f"{g}{i}", g, w, s) for g, by in scores.items() for w, given in by.items() for i, s in enumerate(given)]
    clean = ratings("item,group,worker,score\n" + "\n".join(map(",".join, rows)), "--json", "--drop", 0)
    assert clean["agreement"]["before"]["groups"]["g1"] == pytest.approx({"spearman": 0.8, "kendall": 2 / 3})
    assert clean["agreement"]["before"]["spearman"] == pytest.approx((0.8 - 1) / 2)
    messy = "Our study\n\nItem;Group;Worker;Score\r\n" + ",0\r\n\r\n".join(map(";".join, rows[::-1]))
    assert ratings(messy, "--json", "--drop", 0) == clean
    assert "agreed on least" in ratings(messy)


def test_standardising_evens_out_a_strict_worker(ratings):
    text = HEADER + "a,strict,1\nb,strict,3\nc,kind,5\nd,kind,7"
    items = ratings(text, "--json", "--standardise")["items"]
    assert items["a"]["score"] == items["c"]["score"] < items["b"]["score"] == items["d"]["score"]
    assert "cannot be measured with one rater" in ratings(text)
    assert ratings(text, "--json")["workers"] == {"strict": None, "kind": None}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,worker\na,w", "no column 'score'"),
        (HEADER, "no column 'item' with rows"),
        (HEADER + "a,w,high", "'high' of 'a' by 'w'.*not a number"),
        (HEADER + "a,w,1\na,w,2", "two scores"),
        (HEADER + "a,,1", "no worker"),
        (HEADER + "a,w,", "0 different scores"),
    ],
)
def test_unusable_ratings_are_refused_with_their_cause(ratings, text, cause):
    with pytest.raises(SystemExit, match=cause):
        ratings(text)


def test_sheets_lead_from_pairs_to_scores(ratings, tmp_path):
    ratings('formal,informal\n"=1+1, I think",-ya\nHello.,hey', "--sheets", tmp_path / "first")
    tasks = rows_of(tmp_path / "first" / "paraphrase.csv")
    assert len(tasks) == 40 and {"'=1+1, I think", "'-ya"} <= {task["sentence"] for task in tasks}
    assert {task["make it"] for task in tasks[:10]} == {"a little more informal", "much more informal"}
    filled = (tmp_path / "first" / "paraphrase.csv").read_text().replace(",\n", ",@x\n")
    ratings(filled, "--sheets", tmp_path / "second")
    sheet = tmp_path / "second" / "rating.csv"
    assert sorted(row["text"] for row in rows_of(sheet)[:22]) == ["'-ya", "'=1+1, I think", *["'@x"] * 20]
    items = ratings(sheet.read_text().replace(",,,", ",ann,4,"), "--json")["items"]
    assert len(items) == 44 and "-ya" in {item["text"] for item in items.values()}
    with pytest.raises(SystemExit, match="exists already"):
        ratings(filled, "--sheets", tmp_path / "second")


@given(st.text("'=+-@\t a1", max_size=4))
def test_an_escaped_cell_is_no_formula_and_reads_back(cell):
    assert unescaped(escaped(cell)) == cell and not escaped(cell).startswith((*"=+-@\t",))
