import json
import shutil
from itertools import product

import numpy as np
import pytest
import torch
from conftest import PLAIN, rewind, train_in_process
from hypothesis import given
from hypothesis import strategies as st

from rlstyle import Rewriter
from rlstyle.cli import main
from rlstyle.files import read_json, read_records
from rlstyle.flow import denoising
from rlstyle.flow.glow import Glow
from rlstyle.flow.noise import Noise
from rlstyle.flow.pieces import BLANK, START, train_pieces
from rlstyle.rewards.panel import Rollouts
from rlstyle.rewards.trigrams import Trigrams, count_trigrams

ENDINGS = {"plain": "であった。", "polite": "でした。"}
CLAUSES = [f"{a}の{b}は{c}" for a, b, c in product("山川海町村森島庭", "猫犬鳥馬牛魚虫熊", "白黒赤青緑茶")]
TOY = [
    "method=flow",
    "data.unlabelled=lm.txt",
    "autoencoder={steps: 400, epochs: 99, vocabulary: 296, width: 64}",
    "flow.steps=60",
]


def train(data, run, *words):
    train_in_process(run, "--data", data, *TOY, "flow.epochs=99", *words)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Two styles that differ in their endings. Every seventh clause is held out."""
    data = tmp_path_factory.mktemp("toy")
    seen = [clause for number, clause in enumerate(CLAUSES) if number % 7]
    files = {"lm": [clause + ending for clause in seen for ending in ENDINGS.values()]}
    for number, (style, ending) in enumerate(ENDINGS.items()):
        files[f"train.{style}"] = [clause + ending for clause in seen[number::2]]
        files[f"test.{style}"] = [clause + ending for clause in CLAUSES[::7]]
    for name, lines in files.items():
        (data / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
    train(data, data / "run")
    return data


def random_flow(seed, depth):
    torch.manual_seed(seed)
    flow = Glow(16, depth).double()
    for weight in flow.parameters():
        weight.data.normal_(std=0.3)
    return flow, torch.randn(3, 16).double()


@given(st.integers(0, 999), st.integers(0, 2))
def test_the_flow_inverts(seed, depth):
    flow, x = random_flow(seed, depth)
    assert torch.allclose(flow.inverse(flow(x)[0]), x) and torch.equal(flow(x)[0], x) == (depth == 0)


@given(st.integers(0, 999), st.integers(1, 2))
def test_the_log_determinant_is_autograds(seed, depth):
    flow, x = random_flow(seed, depth)
    jacobian = torch.autograd.functional.jacobian(lambda row: flow(row[None])[0][0], x[0])
    assert flow(x)[1][0].item() == pytest.approx(jacobian.slogdet().logabsdet.item())


def test_a_new_flow_whitens():
    torch.manual_seed(0)
    flow, x = Glow(16, 1), torch.randn(2000, 16) @ (10 * torch.randn(16, 16) + 60 * torch.eye(16)) + 5
    flow.whiten(x)
    z = flow(x)[0]
    assert z.mean(0).abs().max() < 0.01 and (z.T.cov() - torch.eye(16)).abs().max() < 0.01


@given(st.lists(st.lists(st.integers(2, 9), max_size=8), min_size=1), st.integers(0, 999))
def test_what_noise_changes_can_be_put_back(rows, seed):
    tokens = np.array([token for row in rows for token in (START, *row)])
    noise = Noise((np.arange(10)[:, None] + [1, 2]) % 7 + 3, np.outer(np.arange(10) > 2, [0.5, 0.5]), np.array([2]))
    table = noise.corrupt(tokens, 0.5, np.random.default_rng(seed))
    assert [token for token in table[:, 1:].flatten() if token != BLANK] == list(tokens)
    assert ((table[:, 0] == START) == (table[:, 1] == START)).all() and set(table[:, 2]) <= {BLANK, 2}


def test_no_character_is_lost(tmp_path):
    pieces, texts = train_pieces(tmp_path, CLAUSES, 400), ["𠮷野家の猫 👋🏽", "Ｆｕｌｌ  width <s> ①"]
    assert [pieces.decode(row) for row in pieces.encode(texts)] == texts


def test_new_trigrams_cost_and_those_of_the_source_do_not(tmp_path):
    count_trigrams(tmp_path, ["the soup was cold", "the soup was hot"])
    sources = ["the soup was cold", "the soup was cold", "Marta said the soup was cold"]
    outputs = ["the soup was hot", "the soup hot was", "Marta said the soup was hot"]
    assert Trigrams(tmp_path)(Rollouts(sources, outputs, 1)) == pytest.approx([1, 0.6**3, 1])


@pytest.mark.parametrize(("source", "target"), [("plain", "polite"), ("polite", "plain")])
def test_a_toy_corpus_is_transferred(toy, source, target):
    texts, wanted = ([clause + ENDINGS[style] for clause in CLAUSES[::7]] for style in (source, target))
    rewriter = Rewriter.load(toy / "run")
    assert np.mean(np.array(rewriter.rewrite(texts, to=target)) == wanted) > 0.8
    assert rewriter.rewrite(texts, to=target, strength=0) == rewriter.model.editor.autoencoder.reconstruct(texts)


def test_the_model_stands_alone_and_keeps_what_it_cannot_spell(toy, tmp_path):
    run = shutil.copytree(toy / "run", tmp_path / "run", ignore=shutil.ignore_patterns("stages", "corpus.json"))
    texts = ["# 山の猫\n\n山の犬は赤であった。", "猫" * 500, "山の鼬は白であった。"]
    document, too_long, unknown = Rewriter.load(run).rewrite(texts, to="polite")
    assert (document, too_long) == ("# 山の猫\n\n山の犬は赤でした。", texts[1]) and "鼬" in unknown


def test_a_fixed_alpha_holds_the_sentence_and_shares_the_other_stages(toy, tmp_path):
    run = shutil.copytree(toy / "run", tmp_path / "run")
    train(toy, run, "--overwrite", "edit.alpha=2")
    old, new = (read_json(each / "run.json")["stages"] for each in (toy / "run", run))
    assert [name for name in old if old[name]["folder"] != new[name]["folder"]] == ["transfer"]
    assert new["transfer"]["accuracy"] < 20 < 80 < old["transfer"]["accuracy"]


def test_an_interrupted_autoencoder_resumes_to_the_same_weights(toy, tmp_path, monkeypatch):
    steps, descend = [], denoising.descend

    def failing_once(optimizer, loss):
        steps.append(loss)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return descend(optimizer, loss)

    short = ["autoencoder.steps=10", "flow.steps=1", "classifier.steps=1"]
    train(toy, tmp_path / "whole", *short)
    monkeypatch.setattr(denoising, "SAVE_EVERY", 5)
    monkeypatch.setattr(denoising, "descend", failing_once)
    with pytest.raises(SystemExit):
        train(toy, tmp_path / "resumed", *short)
    train(toy, tmp_path / "resumed", *short)
    whole, resumed = ((tmp_path / run / "model/autoencoder.safetensors").read_bytes() for run in ("whole", "resumed"))
    assert whole == resumed and len(steps) == 8 + 5


def test_a_flow_run_is_evaluated_and_reported_but_not_exported(toy, tmp_path, capfd):
    main(["evaluate", str(toy / "run"), "--json"])
    latent = json.loads(capfd.readouterr().out)["latent"]
    assert min(latent["reconstruction BLEU"], latent["exact reconstructions"], latent["latent accuracy"]) > 80
    assert latent["kanji: plain"] == 30 < latent["kanji: plain, rewritten"]
    main(["report", str(toy / "run"), "--out", str(tmp_path / "page.html")])
    assert "Supervised loss" in (tmp_path / "page.html").read_text()
    with pytest.raises(SystemExit, match="transformers cannot run a flow model"):
        main(["export", str(toy / "run"), str(tmp_path / "out")])


def test_mrrl_can_weight_the_flow_classifier(run_copy, train_here):
    rewind(run_copy)
    train_here(run_copy, *PLAIN, "rewards.weights.flow=1", "rl.steps=1")
    updates = [record for record in read_records(run_copy / "metrics.jsonl") if "reward" in record]
    assert updates and all(0 < record["reward/flow"] < 1 for record in updates)
    assert not (run_copy / "model" / "flow.safetensors").exists()
