import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import rewind, stage_folders, train_in_process
from hypothesis import given
from hypothesis import strategies as st

from rlstyle import Rewriter, UserError
from rlstyle.cli import main
from rlstyle.config import Data
from rlstyle.corpus import load_corpus
from rlstyle.styins.encoder import SIZE, Made, StyleEncoder
from rlstyle.styins.marks import marked_words
from rlstyle.styins.update import Updater

DISHES = [f"{a} {b}" for a in ("the", "our", "my", "her", "his", "your") for b in ("soup", "tea", "pie", "rice", "jam")]
DISHES += [f"{dish} here" for dish in DISHES[:15]]
CHORES = [f"{a} {b}" for a in ("send", "sign", "read", "file", "copy", "mail") for b in "abcdefg"]
CORPORA = {
    "mood": {"sad": [f"{dish} was awful ." for dish in DISHES], "glad": [f"{dish} was great ." for dish in DISHES]},
    "tone": {"curt": [f"{chore} now ." for chore in CHORES], "kind": [f"{chore} please ." for chore in CHORES]},
}
SETTINGS = [
    "method=styins",
    "data={corpora: [mood, tone], aligned: true}",
    "pairs.given=replace",
    "infiller.steps=1",
    "classifier.epochs=100",
    "warmup={batch_size: 8, learning_rate: 0.005}",
    "styins.pretraining=100",
    "dev.every=50",
]


def train(data, run, *words):
    train_in_process(run, "--data", data, *SETTINGS, *words)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Every fourth sentence is held out."""
    data = tmp_path_factory.mktemp("styles")
    for name, styles in CORPORA.items():
        (data / name).mkdir()
        for style, lines in styles.items():
            (data / name / f"dev.{style}.txt").write_text("\n".join(lines[1::4]))
            (data / name / f"train.{style}.txt").write_text("\n".join(lines))
    train(data, data / "run")
    return data


@given(st.integers(0, 999))
def test_a_step_of_the_flow_is_autoregressive(seed):
    torch.manual_seed(seed)
    step, context = Made(), torch.randn(SIZE)
    jacobian = torch.autograd.functional.jacobian(lambda z: step(z, context), torch.randn(SIZE))
    assert not jacobian.triu(1).any() and jacobian.tril(-1).any() and (jacobian.diagonal() > 0).all()


def test_a_style_is_a_set_of_instances_and_one_will_do():
    encoder, features = StyleEncoder(16), torch.randn(5, 16)
    assert torch.allclose(encoder(features), encoder(features.flip(0)), atol=1e-6)
    assert not torch.allclose(encoder(features), encoder(features, noise=1), atol=1e-3)
    assert torch.equal(encoder(features[:1]), encoder(features[:1], noise=1))


@pytest.mark.parametrize("corpus", CORPORA)
def test_one_model_writes_every_style_by_name_or_by_example(toy, corpus):
    rewriter = Rewriter.load(toy / "run")
    assert rewriter.styles == ["glad", "sad", "curt", "kind"]
    for (_, texts), (style, wanted) in zip(CORPORA[corpus].items(), reversed(CORPORA[corpus].items()), strict=True):
        for asked in ({"to": style}, {"like": wanted[:4]}):
            assert np.mean(np.array(rewriter.rewrite(texts, **asked)) == wanted) > 0.8


def test_like_is_a_file_and_stands_alone(toy, tmp_path, capfd):
    (tmp_path / "like.txt").write_text("\ufeffSend a please.\r\n\r\nRead b please.\r\n")
    (tmp_path / "text.txt").write_text("Sign c now.\n")
    words = ["rewrite", str(toy / "run"), str(tmp_path / "text.txt"), "--like", str(tmp_path / "like.txt")]
    main(words)
    assert capfd.readouterr().out == "Sign c please.\n"
    with pytest.raises(SystemExit, match="not both"):
        main([*words, "--to", "kind"])
    with pytest.raises(UserError, match="no prose"):
        Rewriter.load(toy / "run").rewrite(["a"], like=["", "123"])


@pytest.mark.parametrize(("corpus", "usual", "odd"), [("mood", "sad", "glad"), ("tone", "kind", "curt")])
def test_unify_is_told_no_style(toy, corpus, usual, odd):
    lines = CORPORA[corpus][usual][:10]
    result = Rewriter.load(toy / "run").unify("\n".join([*lines[:9], CORPORA[corpus][odd][9]]))
    assert (result.majority, result.text) == (usual, "\n".join(lines))


def test_a_rare_word_that_is_akin_to_a_style_word_is_marked(toy):
    rewriter = Rewriter.load(toy / "run")
    corpora, plain = rewriter.run.corpus().corpora, [f"plain{a}{b}" for a in "abcdefghij" for b in "abcdefghij"]
    spelt = ["ghastly", *plain]

    def embed(words):
        torch.manual_seed(0)
        vectors = dict(zip(words, torch.randn(len(words), 200), strict=True))
        vectors["ghastly"] = vectors["awful"] - vectors["great"] + vectors["now"] - vectors["please"]
        return torch.stack(list(vectors.values()))

    codec = SimpleNamespace(tokenizer=spelt, decode=lambda rows: spelt)
    backbone = SimpleNamespace(codec=codec, embed=embed)
    assert list(marked_words(backbone, corpora, [])) == ["ghastly"]
    assert marked_words(backbone, corpora, [{"ghastly": 0.01}]) == {}


def test_a_rewrite_may_not_turn_a_watched_style_round(toy):
    mood, tone = Rewriter.load(toy / "run").model.guides
    pairs = [("the tea was great now .", "the tea was awful please ."), ("my jam was great now", "my jam was great")]
    assert replace(tone, watched=[mood.classifier]).contradictions(pairs) == {pairs[0]}


def test_evaluate_tests_documents_of_every_corpus(toy, capfd):
    main(["evaluate", str(toy / "run"), "--json"])
    table = json.loads(capfd.readouterr().out)["documents"]
    assert list(table) == ["glad / sad", "curt / kind"]
    assert all(min(row["found"], row["left alone"], row["landed"]) > 80 for row in table.values())


def test_an_interrupted_generator_resumes_to_the_same_weights(toy, tmp_path, monkeypatch):
    run, calls, update = shutil.copytree(toy / "run", tmp_path / "run"), [], Updater.update
    short = ["--overwrite", "styins.pretraining=2", "dev.every=1"]
    train(toy, run, *short)
    file = run / "stages" / stage_folders(run)["adversarial"] / "generator.safetensors"
    whole = file.read_bytes()

    def failing_once(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return update(*arguments)

    rewind(run, "adversarial")
    monkeypatch.setattr(Updater, "update", failing_once)
    with pytest.raises(SystemExit):
        train(toy, run, *short)
    train(toy, run, *short)
    assert file.read_bytes() == whole and len(calls) == 3 + 2


def test_corpora_may_not_share_a_style(toy):
    with pytest.raises(UserError, match="a style called 'glad'"):
        load_corpus(Data(folder=str(toy), corpora=["mood", "mood"]))
