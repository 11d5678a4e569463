"""Whole runs, through the command line and real Ray."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import psutil
import pytest
import ray
import yaml
from conftest import (
    AFTER_WARMUP,
    PLAIN,
    TESTS,
    addresses,
    assert_on_loopback,
    command,
    descendants,
    learned_bytes,
    model_bytes,
    rewind,
    rlstyle,
    stage_folders,
    survivors,
    until,
)
from models import DEMO, random_model

from actors.cluster import connected
from rlstyle import Rewriter, UserError
from rlstyle.cli import main
from rlstyle.files import read_json, read_records
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.policy import Policy
from rlstyle.reranking import Reranker
from rlstyle.rewards.panel import Rollouts
from rlstyle.run import Run, policy_file
from rlstyle.storage import place_at


def test_the_run_folder(tiny_run):
    run = Run.finished(tiny_run)
    manifest, metrics = run.manifest(), read_records(tiny_run / "metrics.jsonl")
    scores = {name: stage["score"] for name, stage in manifest["stages"].items() if "score" in stage}
    assert manifest["format"] == 2
    assert list(scores) == ["warmup", "rl", "distill", "distill-rl"]
    assert manifest["best"] == max(scores, key=scores.get)
    best = tiny_run / "stages" / manifest["stages"][manifest["best"]]["folder"]
    assert model_bytes(tiny_run) == {f"to_{i}.safetensors": (best / f"to_{i}.safetensors").read_bytes() for i in (0, 1)}
    assert "mis 0.1 (mutual entailment, tiny)" in manifest["rewards"]
    steps = [record for record in metrics if record["stage"] == "rl" and "reward" in record]
    assert len(steps) == 2 * run.config().rl.steps
    assert all(f"reward/{name}" in steps[0] for name in ("style", "content", "naturalness", "residue", "asr", "mis"))
    assert {sample["stage"] for sample in read_records(tiny_run / "samples.jsonl")} == set(scores)
    documented = (TESTS.parent / "docs" / "runs.md").read_text()
    assert [key for key in steps[0] if f"`{key.split('/')[0]}" not in documented] == []


def test_a_moved_run_rewrites_a_line_for_each_line(tiny_run, run_copy):
    lines = ["The soup was cold.", "", "The staff were </s> rude."]
    expected = Rewriter.load(tiny_run).rewrite(lines, to="positive")
    assert expected[1] == "" and all(expected[::2])
    shutil.rmtree(run_copy / "stages")
    assert not [path for path in run_copy.rglob("*.json") if str(tiny_run) in path.read_text()]
    result = rlstyle("rewrite", run_copy, "--to", "Positive", "--json", stdin="\ufeff" + "\r\n".join(lines))
    results = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["source"], each["rewrite"]) for each in results] == list(zip(lines, expected, strict=True))
    assert results[1]["status"] == "skipped" and results[0]["scores"]["before"] < 0.5


def test_a_run_from_before_guides_rewrites_alike(tiny_run, run_copy):
    lines = [*(DEMO / "test.negative.txt").read_text().splitlines()[:5], "The staff were friendly."]
    expected = list(Rewriter.load(tiny_run).stream(lines, to="positive"))
    assert expected[-1].status == "already"
    for file in (run_copy / "stages" / stage_folders(run_copy)["guide"]).iterdir():
        (run_copy / "model" / file.name).unlink(missing_ok=True)
    assert list(Rewriter.load(run_copy).stream(lines, to="positive")) == expected
    for remove, name in ((shutil.rmtree, "stages"), (Path.unlink, "corpus.json")):
        remove(run_copy / name)
        assert Rewriter.load(run_copy).rewrite(lines[:5], to="positive") == [each.rewrite for each in expected[:5]]


def test_an_exported_model_writes_the_same_with_the_code_on_its_card(tiny_run, tmp_path):
    main(["export", str(tiny_run), str(tmp_path)])
    run, lines = Run.finished(tiny_run), [*(DEMO / "test.negative.txt").read_text().splitlines(), "Żółć was </s> bad."]
    for target, style in enumerate(("negative", "positive")):
        card = (tmp_path / f"to-{style}" / "README.md").read_text()
        exec(card.split("```python")[1].split("```")[0], plain := {})
        policy = Policy.load(Backbone.load(run.model, "fp32"), policy_file(run.model, target))
        finished = [
            line
            for line, ids in zip(lines, policy.greedy(policy.codec.sources(lines)), strict=True)
            if ids[-1] == policy.codec.end
        ]
        assert len(finished) > 30 and plain["rewrite"](tmp_path / f"to-{style}", finished) == policy.rewrite(finished)
    with pytest.raises(SystemExit, match="exists already"):
        main(["export", str(tiny_run), str(tmp_path)])


def test_rewriting_refuses_what_it_cannot_do(tiny_run):
    rewriter = Rewriter.load(tiny_run)
    assert rewriter.rewrite([], to="positive") == []
    with pytest.raises(UserError, match="unknown style 'positve'; did you mean 'positive'"):
        rewriter.rewrite(["Hello."], to="positve")
    with pytest.raises(UserError, match="line 2 is over the limit"):
        rewriter.rewrite(["Fine.", "word " * 100_000], to="positive")
    with pytest.raises(TypeError):
        rewriter.rewrite("Hello.", to="positive")
    with pytest.raises(SystemExit, match="No such file"):
        main(["rewrite", str(tiny_run), "--to", "positive", "missing.txt"])


def test_evaluating_a_run_equals_evaluating_its_outputs(tiny_run, tmp_path, capfd):
    for style, target in (("negative", "positive"), ("positive", "negative")):
        main(["rewrite", str(tiny_run), "--to", target, str(DEMO / f"test.{style}.txt")])
        (tmp_path / f"test.{style}.txt").write_text(capfd.readouterr().out)
    main(["evaluate", str(tiny_run), "--outputs", str(tmp_path), "--json"])
    copy, run, outputs = json.loads(capfd.readouterr().out)["systems"].values()
    assert run == outputs != copy


def test_a_finished_model_is_never_replaced_silently(run_copy, data, train_here):
    before = model_bytes(run_copy)
    assert "already finished" in rlstyle("train", "tiny", "--out", run_copy).stderr
    with pytest.raises(SystemExit, match=r"changes rl\.kl; choose another --out"):
        train_here(run_copy, "rl.kl=0.5")
    with pytest.raises(SystemExit, match="changes data;"):
        train_here(run_copy, "--data", data)
    with Run(place_at(run_copy)).claimed():
        assert "another command is training" in rlstyle("train", "tiny", "--out", run_copy).stderr
    assert model_bytes(run_copy) == before


@pytest.mark.parametrize(
    ("change", "first_redone"),
    [("rl.algorithm=ppo", "rl"), ("dev.every=8", "rl"), ("filter.content_threshold=0.5", "pairs")],
)
def test_a_changed_setting_redoes_what_follows_from_it(run_copy, train_here, change, first_redone):
    before = stage_folders(run_copy)
    train_here(run_copy, change, "distill.steps=0", "--overwrite")
    after = stage_folders(run_copy)
    assert [name for name in after if after[name] != before[name]] == list(after)[list(after).index(first_redone) :]


def test_a_newer_format_is_refused(run_copy):
    (run_copy / "run.json").write_text(json.dumps(read_json(run_copy / "run.json") | {"format": 3}))
    with pytest.raises(UserError, match="needs a newer rlstyle"):
        Rewriter.load(run_copy)


def test_a_run_of_format_1_keeps_its_rewards(run_copy):
    settings = yaml.safe_load((run_copy / "config.yaml").read_text())
    del settings["pairs"]["swaps"], settings["pairs"]["asides"], settings["pairs"]["keep"]
    del settings["rewards"]["meaning"], settings["rewards"]["language_model"]
    settings["rewards"]["weights"] = {"content": 2}
    (run_copy / "config.yaml").write_text(yaml.safe_dump(settings))
    (run_copy / "run.json").write_text(json.dumps(read_json(run_copy / "run.json") | {"format": 1}))
    rewards = Run.finished(run_copy).config().rewards
    assert (rewards.active, rewards.language_model) == ({"style": 1, "content": 2, "naturalness": 0.5}, None)
    assert Rewriter.load(run_copy).rewrite(["The soup was cold."], to="positive", best_of=2) != [""]
    main(["report", str(run_copy)])


def test_best_of_n_earns_more_reward_and_imports_none_of_the_users(run_copy, capfd):
    settings = yaml.safe_load((run_copy / "config.yaml").read_text())
    settings["rewards"]["custom"] = {"mine": "no_such_module:reward"}
    (run_copy / "config.yaml").write_text(yaml.safe_dump(settings))
    source, earned = DEMO / "test.negative.txt", []
    for count in ("1", "8"):
        main(["rewrite", str(run_copy), "--to", "positive", "--best-of", count, str(source)])
        rollouts = Rollouts(source.read_text().splitlines(), capfd.readouterr().out.splitlines(), 1)
        earned.append(fmean(Reranker(Run.finished(run_copy))(rollouts)))
    assert earned[1] > earned[0]
    shutil.rmtree(run_copy / "stages")
    for count, complaint in ((2, "needs the rewards in"), (65, "from 1 to 64")):
        with pytest.raises(UserError, match=complaint):
            Rewriter.load(run_copy).rewrite(["The soup was cold."], to="positive", best_of=count)


def test_a_model_of_styles_that_say_the_same_carries_its_contradiction_guard(run_copy, train_here, pretrained):
    train_here(
        run_copy, pretrained[1], "rewards.meaning=same", "pairs.sentences=40", "rl.steps=0", *PLAIN, "--overwrite"
    )
    shutil.rmtree(run_copy / "stages")
    pairs = [("sales fell by 89%", "Sales grew by 89%."), ("sales fell by 89%", "Sales decreased by 89%.")]
    assert Rewriter.load(run_copy).guide.contradictions(pairs) == {pairs[0]}


def test_given_pairs_full_tuning_and_a_local_checkpoint(data, tmp_path, train_here):
    for part in random_model():
        part.save_pretrained(tmp_path / "checkpoint")
    settings = ["model.tuning=full", "model.full_rate_scale=1", "pairs.given=replace", "data.aligned=true"]
    settings += [f"model.backbone={tmp_path / 'checkpoint'}", "warmup={steps: 80, epochs: 99}", "rl.steps=1", *PLAIN]
    train_here(tmp_path / "run", "--data", data, *settings)
    shutil.rmtree(tmp_path / "checkpoint")
    assert "pairs" not in stage_folders(tmp_path / "run")
    assert Rewriter.load(tmp_path / "run").rewrite(["Dish 7 was awful."], to="positive")[0].endswith("was lovely.")


def test_a_run_may_learn_one_direction(run_copy, train_here, tmp_path, capfd):
    with pytest.raises(SystemExit, match="positive"):
        train_here(run_copy, "to=positiv", *PLAIN, "--overwrite")
    train_here(run_copy, "to=Positive", "rewards.weights.mis=0", "--overwrite")
    records = [each for each in read_records(run_copy / "metrics.jsonl") if each["stage"] != "infillers"]
    assert {each["to"] for each in records if "to" in each} == {"positive"}
    rewriter = Rewriter.load(run_copy)
    negative, positive = rewriter.run.corpus().train
    assert rewriter.rewrite(negative[:9], to="positive") != negative[:9]
    with pytest.raises(UserError, match="to=positive"):
        rewriter.rewrite(positive[:1], to="negative")
    assert [each.rewrite for each in rewriter.unify("\n".join([*negative[:9], positive[0]])).findings] == [None]
    main(["report", str(run_copy)])
    main(["export", str(run_copy), str(tmp_path / "out")])
    assert [each.name for each in (tmp_path / "out").iterdir()] == ["to-positive"]
    capfd.readouterr()
    main(["evaluate", str(run_copy), "--json"])
    assert json.loads(capfd.readouterr().out)["sentences"] == 40


def test_rl_learns_a_toy_task_through_ray(run_copy):
    settings = [
        "rewards.custom.toy=toy_rewards:brief",
        "rewards.weights={style: 0, content: 0, naturalness: 0, residue: 0}",
    ]
    settings += ["rl={steps: 40, sources: 16, learning_rate: 0.003, kl: 0, back_translation: 0}", "dev.every=20"]
    result = rlstyle("train", "tiny", "--out", run_copy, "--overwrite", *settings, *PLAIN, cwd=TESTS)
    assert result.returncode == 0, result.stderr
    rewards = [record["reward/toy"] for record in read_records(run_copy / "metrics.jsonl") if "reward/toy" in record]
    assert fmean(rewards[:4]) < 0.4 and fmean(rewards[-10:]) > 0.85


@pytest.mark.cluster
def test_a_nan_reward_stops_the_run_and_is_named(run_copy):
    settings = ["rewards.custom.mine=toy_rewards:broken", *PLAIN]
    result = rlstyle("train", "tiny", "--out", run_copy, "--overwrite", *settings, cwd=TESTS)
    assert result.returncode == 1
    assert "rlstyle: reward 'mine' gave nan" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_a_job_joins_its_cluster_and_leaves_it_running(monkeypatch):
    job = "import ray; from actors.cluster import connected\nwith connected(): print(ray.nodes()[0]['NodeID'])"
    with connected():
        monkeypatch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
        result = subprocess.run([sys.executable, "-c", job], capture_output=True, text=True, timeout=120)
        assert result.stdout.split() == [node["NodeID"] for node in ray.nodes() if node["Alive"]], result.stderr


def test_ray_is_private_ctrl_c_leaves_nothing_and_resuming_gives_the_same_model(tiny_run, run_copy):
    rewind(run := run_copy, *AFTER_WARMUP)
    words = command("train", "tiny", "--out", run)
    # Without any Ray setting from outside, and in its own process group, as in a terminal.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("RAY_", "GLOO_"))}
    driver = psutil.Popen(words, env=environment, stderr=subprocess.DEVNULL, start_new_session=True)
    until(lambda: list(run.glob("stages/rl-*/checkpoint.pt")), driver)
    (learner,) = descendants(driver, "RayTrainWorker")
    learner.suspend()  # So that the stage is still unfinished after the look around.
    family, used = [driver, *driver.children(recursive=True)], addresses(driver)
    server = next(process for process in family if process.name() == "gcs_server").environ()
    has_marker = Path(server["HOME"], "ray_bootstrap_config.yaml").exists()
    os.killpg(driver.pid, signal.SIGINT)
    learner.resume()

    assert driver.wait(60) == 130
    assert survivors(family) == []
    assert_on_loopback(used)
    assert server["RAY_AUTH_MODE"] == "token" and has_marker
    with pytest.raises(UserError, match="has not finished training"):
        Rewriter.load(run)

    result = rlstyle("train", "tiny", "--out", run)
    assert result.returncode == 0, result.stderr
    assert "warmup: already done" in result.stderr and "4/8" in result.stderr and "0/8" not in result.stderr
    assert learned_bytes(run) == learned_bytes(tiny_run) and model_bytes(run) == model_bytes(tiny_run)
