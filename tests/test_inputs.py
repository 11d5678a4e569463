"""Settings and corpora: what is read, what is dropped, and what is refused."""

import re
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from conftest import rlstyle
from hypothesis import given
from hypothesis import strategies as st

from rlstyle import UserError
from rlstyle.config import Config, Data
from rlstyle.corpus import load_corpus
from rlstyle.recipes import SHIPPED, flatten, load_config, parse_overrides, shipped
from rlstyle.words import WORD, normalise, words


@pytest.mark.parametrize("recipe", shipped(SHIPPED))
def test_every_recipe_loads_and_pins_its_data(recipe):
    data = load_config(recipe).data
    assert (
        Path(data.folder).is_dir()
        if data.folder
        else data.urls or "Give --data" in (SHIPPED / f"{recipe}.yaml").read_text()
    )
    assert all(re.search("/[0-9a-f]{40}/", url) for urls in data.urls.values() for url in urls)


def test_overrides_beat_the_recipe_and_keep_its_other_values():
    config = load_config("tiny", parse_overrides(["rl.learning_rate=3e-4", "rewards.weights.asr=0", "rl={kl: 0.5}"]))
    assert (config.rl.learning_rate, config.rl.kl, config.rl.steps) == (3e-4, 0.5, load_config("tiny").rl.steps)
    assert config.rewards.active.keys() == {"style", "content", "naturalness", "residue", "mis"}


def test_the_papers_presets():
    r1, r2 = (load_config("yelp", [("rewards.preset", name)]).rewards for name in ("r1", "r2"))
    assert (r1.combination, set(r1.active), set(r2.active)) == ("sum", {"style", "asr"}, {"style", "asr", "mis"})


def test_every_key_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    shared = ("steps", "epochs", "batch_size", "learning_rate")
    assert [key for key in flatten(Config().model_dump()) if f"`{key}`" not in page and not key.endswith(shared)] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "tiny", "rl.step=3"], "unknown key 'rl.step'; did you mean 'rl.steps'?"),
        (["train", "tiny", "warmp.steps=3"], "did you mean 'warmup.steps'?"),
        (["train", "tiny", "rl.steps=many"], "rl.steps: Input should be a valid integer"),
        (["train", "tiny", "rl.steps"], "expected KEY=VALUE"),
        (["train", "tiny", "rewards.weights.styl=1"], "did you mean 'style'?"),
        (["train", "tiny", "rewards.custom.mine=nowhere:reward"], "cannot import the reward nowhere:reward"),
        (["train", "tiny", "model.backbone=./missing"], "no checkpoint folder at ./missing"),
        (["train", "tiny", "pairs.given=replace"], "needs parallel text"),
        (["train", "yelb"], "did you mean 'yelp'?"),
        (["train", "missing.yaml"], "cannot read missing.yaml"),
        (["train", "--data", "missing"], "no data folder at"),
        (["train", "--data", "."], "exactly two styles; found none"),
        (["train", "--data", "data", "--out", "data"], "is not a run folder"),
        (["rewrite", "missing", "--to", "positive"], "missing is not a run folder"),
        (["evaluate", "--outputs", "data"], "both --outputs and --data"),
        (["evaluate", "--outputs", ".", "--data", "data"], "holds neither"),
    ],
)
def test_a_mistake_is_one_line_before_any_model_loads(words, message, data, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = rlstyle(*words, cwd=data.parent)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert message in next(line for line in result.stderr.splitlines() if line.startswith("rlstyle: "))
    assert not re.search(r"\| +(torch|ray)$", result.stderr, re.MULTILINE)
    assert not (data.parent / "runs").exists()


def test_the_rewriter_does_not_import_ray():
    check = "import sys; from rlstyle import Rewriter; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.positive.txt", b"\n \n", "style 'positive' has 0 usable sentences"),
        ("train.positive.txt", b"fine\ncaf\xe9\n", "train.positive.txt, line 2: not UTF-8"),
        ("train.neutral.txt", b"so so", "exactly two styles"),
        ("dev.postive.txt", b"good", "names neither style"),
        ("test.positive.ref0.txt", b"bad", "must match line for line"),
        ("pairs.positive.txt", b"good", "must match line for line"),
    ],
)
def test_a_faulty_corpus_is_refused(data, name, content, message):
    (data / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_corpus(Data(folder=str(data)))


def test_a_file_as_windows_saves_it_reads_the_same(data):
    clean, path = load_corpus(Data(folder=str(data))), data / "train.positive.txt"
    messy = "\ufeff" + path.read_text().replace("\n", " \r\n\r\n").replace(" was", "\t was")
    path.unlink()
    (data / "Train.Positive.TXT").write_bytes(messy.encode())
    assert load_corpus(Data(folder=str(data))) == clean


def test_held_out_lines_leave_train_and_are_counted(data, capsys):
    (data / "dev.negative.txt").write_text("dish 1 was AWFUL !\n")
    (data / "dev.positive.txt").write_text("Something else.\n")
    (data / "test.positive.txt").write_text("Dish 2 was lovely.\n")
    (data / "test.positive.ref0.txt").write_text("Dish 2 was awful.\n")
    (data / "test.negative.txt").write_text("Another thing.\n")
    corpus = load_corpus(Data(folder=str(data), aligned=True))
    assert corpus.train[0] == [f"Dish {i} was awful." for i in range(40) if i not in (1, 2)]
    assert "negative: 38 training sentences; dropped 2 also in dev or test" in capsys.readouterr().err
    assert corpus.pairs == [(f"Dish {i} was awful.", f"Dish {i} was lovely.") for i in range(40) if i not in (1, 2)]
    assert corpus.dev[0].references == [["Something else."]]


def test_dev_is_set_aside_when_there_is_none(data):
    corpus = load_corpus(Data(folder=str(data)))
    assert [(len(dev.lines), len(train)) for dev, train in zip(corpus.dev, corpus.train, strict=True)] == [(4, 36)] * 2
    assert not set(corpus.dev[0].lines) & set(corpus.train[0])


def test_a_recipe_reads_its_urls_unless_given_a_folder(data, monkeypatch, tmp_path):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("datasets.config.DOWNLOADED_DATASETS_PATH", tmp_path / "downloads")
    config, site = load_config("yelp"), tmp_path / "site"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for name, urls in config.data.urls.items():
            for index, url in enumerate(urls):
                path = url.split("/", 3)[3]
                (site / path).parent.mkdir(parents=True, exist_ok=True)
                (site / path).write_bytes("".join(f"{name} {index} {i}\n" for i in range(15)).encode() + b"caf\xa8\xa6")
                urls[index] = f"http://127.0.0.1:{server.server_port}/{path}"
        corpus = load_corpus(config.data)
        with pytest.raises(UserError, match="cannot download"):
            load_corpus(Data(urls={f"train.{s}": [f"http://127.0.0.1:{server.server_port}/no"] for s in "ab"}))
        server.shutdown()
    assert corpus.train[1] == [f"train.positive {index} {i}" for index in (0, 1) for i in range(15)]
    assert corpus.test[0].references[3] == [f"test.negative.ref{k} 0 3" for k in range(4)]
    assert len(load_corpus(load_config("yelp", data=[str(data)]).data).train[0]) == 36


@pytest.mark.parametrize(
    "spelling", ["I don't think it's OK...", "i do n't think it 's ok ...", "I don ’ t think it ' s ok..."]
)
def test_spellings_of_one_sentence_are_made_alike(spelling):
    assert normalise(spelling) == "i do n't think it 's ok ..."


@given(st.text())
def test_words_lose_nothing_but_spaces(text):
    assert "".join(WORD.findall(text)) == "".join(text.split())
    assert len(words(text)) == len(WORD.findall(text))
