import json
import math
import shutil

import pytest
import torch
from models import DEMO, TEXTS
from transformers import GPT2Config, GPT2LMHeadModel, RobertaForSequenceClassification

from rlstyle.cli import main
from rlstyle.evaluation.bleu import bleu
from rlstyle.policy import hardware
from rlstyle.rewards.fluency import Fluency
from rlstyle.tiny import make_tiny_nli, tiny_encoder_config, train_tokenizer

NO_MODELS = ["evaluation.meaning_model=null", "evaluation.fluency_model=null"]


@pytest.fixture(scope="module")
def judges(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("judges"), train_tokenizer(TEXTS, 300)
    torch.manual_seed(0)
    make_tiny_nli(folder / "nli", TEXTS)
    models = {
        "lm": GPT2LMHeadModel(GPT2Config(vocab_size=300, n_embd=32, n_layer=1, n_head=2, initializer_range=0.3)),
        "bleurt": RobertaForSequenceClassification(tiny_encoder_config(300, num_labels=1)),
    }
    for name, model in models.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.fixture
def outputs(tmp_path):
    """The first reference, as someone's outputs."""
    for style in ("negative", "positive"):
        shutil.copy(DEMO / f"test.{style}.ref0.txt", tmp_path / f"test.{style}.txt")
    return tmp_path


def evaluate(capsys, *words):
    main(["evaluate", "--json", *map(str, words)])
    return json.loads(capsys.readouterr().out)


def test_bleu_worked_out_on_paper():
    assert bleu(["a b c d e"], [["a b c d x"]]) == pytest.approx(100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    references = [["nothing alike", "it is n't good , ann ."], ["a b c d"]]
    assert bleu(["It isn't good, Ann.", "a b c d"], references) == pytest.approx(100)


def test_anyones_outputs_stand_beside_the_copy(outputs, judges, capsys):
    names = {"meaning_model": "nli", "fluency_model": "lm", "bleurt_checkpoint": "bleurt"}
    settings = [f"evaluation.{key}={judges / name}" for key, name in names.items()]
    report = evaluate(capsys, "--outputs", outputs, "--data", DEMO, *settings)
    copy, theirs = report["systems"].values()
    assert list(report["systems"]) == ["copy the input", str(outputs)]
    assert copy["accuracy"] < 15 and theirs["accuracy"] > 85
    assert (copy["self-BLEU"], copy["fluency"], theirs["BLEU"]) == pytest.approx((100, 100, 100))
    assert theirs["HM"] == pytest.approx(2 / (1 / theirs["accuracy"] + 1 / 100))
    assert copy["joint"] < theirs["joint"] < theirs["meaning"]
    assert math.isfinite(theirs["BLEURT"])
    assert report["judges"]["meaning"].startswith("mutual entailment")


def test_no_references_one_direction_and_empty_outputs(outputs, judges, capsys):
    data = shutil.copytree(DEMO, outputs / "data", ignore=shutil.ignore_patterns("*.ref*"))
    (outputs / "test.positive.txt").unlink()
    (outputs / "test.negative.txt").write_text("\n" * 40)
    report = evaluate(
        capsys, "--outputs", outputs, "--data", data, *NO_MODELS, f"evaluation.meaning_model={judges}/nli"
    )
    scores = report["systems"][str(outputs)]
    assert report["sentences"] == 40
    assert scores.keys() == {"accuracy", "self-BLEU", "self-HM", "meaning"}
    assert scores["accuracy"] == scores["self-HM"] == 0


def test_outputs_of_the_wrong_length_are_refused(outputs, capsys):
    (outputs / "test.negative.txt").write_text("one line\n")
    with pytest.raises(SystemExit, match="has 1 lines for 40 sources"):
        evaluate(capsys, "--outputs", outputs, "--data", DEMO)


@torch.no_grad()
def test_fluency_is_a_capped_ratio_of_perplexities(judges, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has", lambda *features: False)
    judge, texts = Fluency(str(judges / "lm")), ["The soup was cold.", "The soup is no good."]  # They share a tree.
    rows = [torch.tensor([[0, *judge.tokenizer.encode(text, add_special_tokens=False)]]) for text in texts]
    first, second = (judge.model(row, labels=row).loss.exp().item() for row in rows)
    assert judge.compare(texts, texts[::-1]) == pytest.approx(
        [min(1, second / first), min(1, first / second)], rel=1e-4
    )
