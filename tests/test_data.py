"""Training text, as people keep it."""

import csv
import io
import json
import random
import tracemalloc

import pandas as pd
import pytest

from rlstyle import UserError
from rlstyle.corpus import load_corpus
from rlstyle.data.survey import survey
from rlstyle.data.tailor import tailored
from rlstyle.recipes import load_config

ODD = ["NA", "007", "null", '"Quoted" first, with; marks', "Café"]
TEXT = {"blunt": [*ODD, *(f"Send item {i}." for i in range(40))], "kind": [f"Please send item {i}." for i in range(45)]}
ROWS = [(text, style) for style, texts in TEXT.items() for text in texts]


def load(*paths, **settings):
    return load_corpus(load_config(None, [("data", settings)], list(map(str, paths))).data)


def table(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "clean").mkdir()
    for style, texts in TEXT.items():
        (tmp_path / "clean" / f"train.{style}.txt").write_text("\n".join(texts), encoding="utf-8")
    return load(tmp_path / "clean")


FORMS = {
    "plain.csv": table([("text", "style"), *ROWS]),
    "excel.CSV": "\ufeff" + table([("Survey, March", ""), (), (" Text", "STYLE"), *ROWS, ("", "")], delimiter=";"),
    "quoted.csv": table(
        [("id", "label", "sentence"), *((7, f" {s.title()}", t) for t, s in ROWS)], quoting=csv.QUOTE_ALL
    ),
    "own-names.csv": table([("Title, with a comma",), ("tweet", "mood"), *ROWS]),
    "bare.tsv": "".join(f"{text}\t{style}\n\n" for text, style in [("text", "style"), *ROWS]),
    "excel.tsv": table([("text", "style"), *ROWS], delimiter="\t"),
    "lines.jsonl": "".join(json.dumps({"Text": text, "style": style, "n": None}) + "\r\n\n" for text, style in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_reads_like_the_clean_folder(clean, tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name].encode())
    assert load(tmp_path / name) == clean


def test_parquet_two_files_and_a_hub_data_set_read_alike(clean, tmp_path):
    (tmp_path / "hub").mkdir()
    pd.DataFrame(ROWS, columns=["text", "label"]).to_parquet(tmp_path / "hub" / "train.parquet")
    (tmp_path / "two").mkdir()
    for style, texts in TEXT.items():
        (tmp_path / "two" / f"{style.title()}.txt").write_text("\r\n".join(texts), encoding="utf-16")
    assert load(tmp_path / "hub" / "train.parquet") == load(tmp_path / "hub") == load(f"hf://{tmp_path}/hub") == clean
    assert load(*(tmp_path / "two").iterdir(), encoding="utf-16") == load(tmp_path / "two", encoding="utf-16") == clean


def test_a_table_of_pairs_gives_pairs_and_references(tmp_path):
    rows = [(*pair, "test" if number > 42 else "") for number, pair in enumerate(zip(*TEXT.values(), strict=True))]
    (tmp_path / "pairs.csv").write_text(
        table([("Blunt", "Kind", "split"), *rows, ("Alone.", "", "")]), encoding="utf-8"
    )
    corpus = load(tmp_path / "pairs.csv")
    assert len(corpus.pairs) > 30 and set(corpus.pairs) < set(zip(*TEXT.values(), strict=True))
    assert corpus.test[0].references == [[text] for text in TEXT["kind"][43:]]
    assert "Alone." in corpus.train[0] + corpus.dev[0].lines


def test_documents_and_long_cells_become_sentences(tmp_path):
    said = {style: [f"The {style} note number {i} is here." for i in range(30)] for style in TEXT}
    for style, lines in said.items():
        (tmp_path / "docs" / style).mkdir(parents=True)
        wrapped = " ".join(lines[2:]).replace(" number", "\nnumber")
        page = f"# Title\n\n- {lines[0]}\n- {lines[1]}\n\n```\nx = 1. Yes.\n```\n{wrapped}\n"
        (tmp_path / "docs" / style / "page.md").write_text(page)
    (tmp_path / "long.csv").write_text(table([("text", "style"), *((" ".join(v), k) for k, v in said.items())]))
    for corpus in (load(tmp_path / "docs"), load(tmp_path / "long.csv")):
        assert [{*train, *dev.lines} for train, dev in zip(corpus.train, corpus.dev, strict=True)] == [
            *map(set, said.values())
        ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"text,style\nfine,a\ncaf\xe9,b\n", r"a.csv, line 3: not UTF-8"),
        ("a.csv", b"text,style\nfine, really,a\n", "line 2: 3 cells under 2 columns"),
        ("a.csv", b'text,style\n"open,a\nnext,b\n', "are the quotes balanced"),
        ("a.csv", b"text,style\nx,a\ny,b\nz,c\n", r"has the styles a, b, c; choose two"),
        ("a.csv", b"Send it now.,Please send it.\nGo.,Please go.\n", "cannot tell which columns"),
        ("a.csv", b"", "it has no rows"),
        ("a.jsonl", b'{"text": "x", "style": "a"}\n[1]\n', "line 2: not a JSON object"),
        ("a.parquet", b"text", "cannot read"),
        ("a.txt", b"one style", "each of two styles"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        load(tmp_path / name)


def test_settings_choose_among_columns_and_styles(clean, tmp_path):
    rows = [("a", "b", "c"), *(("x", text, style) for text, style in ROWS), ("x", "Other.", "third")]
    (tmp_path / "a.csv").write_text(table(rows), encoding="cp1252")
    assert (
        load(tmp_path / "a.csv", text_column="B", style_column="c", styles=["Kind", "blunt"], encoding="cp1252")
        == clean
    )


def test_a_large_file_is_sampled_without_being_held(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"Line {i} of the {'very ' * 20}large file.\n" for i in range(40_000)))
    (tmp_path / "b.txt").write_text("\n".join(TEXT["kind"]))
    tracemalloc.start()
    corpus = load(tmp_path, max_sentences=200)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert len(corpus.train[0]) == 180 and peak < (tmp_path / "a.txt").stat().st_size / 5
    assert 60 < sum(int(line.split()[1]) > 20_000 for line in corpus.train[0]) < 120


def test_sampled_pairs_stay_pairs_and_must_still_match(tmp_path):
    for name, ending in (("a", "\n\n"), ("b", "")):
        lines = ["" if (name, i) == ("a", 500) else f"{name} {i}" for i in range(2000)]
        (tmp_path / f"train.{name}.txt").write_text("\n".join(lines) + ending)
    pairs = load(tmp_path, max_sentences=300, aligned=True).pairs
    assert 200 < len(pairs) < 300 and all(a[1:] == b[1:] for a, b in pairs)
    (tmp_path / "train.b.txt").write_text("b\n" * 1999)
    with pytest.raises(UserError, match="have 2000 and 1999"):
        load(tmp_path, max_sentences=300, aligned=True)


def test_settings_follow_from_the_text_unless_they_are_given(tmp_path):
    chance = random.Random(0)
    for style, hint in (("a", "bitte"), ("b", "sofort")):  # Long, not English, and hard to tell apart.
        rows = [[f"wort{chance.randrange(50)}" for _ in range(40)] + [hint] * (i % 3 == 0) for i in range(400)]
        (tmp_path / f"{style}.txt").write_text("\n".join(map(" ".join, rows)))
    config = load_config(None, [("warmup.batch_size", 32)], [str(tmp_path)])
    fitted, changes = tailored(config, load_corpus(config.data))
    assert (fitted.warmup.batch_size, fitted.infiller.batch_size, fitted.rl.sources) == (32, 16, 10)
    assert fitted.rewards.active["style"] > 2 and fitted.filter.style_threshold < 0.7
    assert changes["rewards.language_model"] is None and "meaning" not in fitted.scorers
    demo = load_config(None)
    assert tailored(demo, load_corpus(demo.data)) == (demo, {})


def test_the_survey_tells_separability_and_giveaways(clean):
    assert [note for note in survey(clean) if "form alone" in note] == []
    clean.train[0] = [line.lower() for line in clean.train[0]]
    assert "0% of blunt and 100% of kind lines have capital letters" in " ".join(survey(clean))
    clean.dev.reverse()
    assert "little to learn from" in survey(clean)[0]
