"""Search spaces, sweeps on real Ray, and reports."""

import os
import re
import shutil
import signal
import subprocess
from html.parser import HTMLParser

import pandas as pd
import psutil
import pytest
import ray
from conftest import PATIENCE, TESTS, command, descendants, model_bytes, rlstyle, survivors, until
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from actors.cluster import connected
from rlstyle import Rewriter
from rlstyle.cli import main
from rlstyle.files import read_json, read_records, write_records
from rlstyle.recipes import load_config, shipped
from rlstyle.report.charts import pareto_front
from rlstyle.report.diff import word_diff
from rlstyle.run import Run
from rlstyle.sweep.folder import Trial
from rlstyle.sweep.space import SHIPPED, load_space

# Trial 1 learns nothing but brevity, for a large reward, and so falls behind. Trial 2 fails.
SPACE = """
recipe: tiny
settings:
  distill.steps: 0
  rewards: {weights: {asr: 0, mis: 0, toy: 0.001}, custom: {toy: toy_rewards:brief}}
  rl.steps: 40
  dev.every: 10
grid: true
search:
  kind:
    sound: {rl.steps: 20}
    <b>greedy</b>: {rewards.weights.toy: 50, rl: {learning_rate: 0.01, kl: 0, back_translation: 0}}
    broken: {rewards.custom.toy: toy_rewards:broken}
"""


def left_running():
    actors = [each["ActorClassName"] for each in ray._private.state.actors().values() if each["State"] != "DEAD"]
    actors.remove("_AutoscalingCoordinatorActor")  # Ray keeps one for the whole cluster. It reserves nothing.
    return actors + [name for name, each in ray.util.placement_group_table().items() if each["state"] != "REMOVED"]


@pytest.fixture(scope="module")
def sweep(tiny_run, tmp_path_factory):
    """A sweep on a cluster that outlives it: its folder, its command and result, and what it left behind."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "space.yaml").write_text(SPACE)
    shutil.copytree(tiny_run / "stages", folder / "out" / "stages")  # To save time.
    (folder / "out" / "sweep.json").write_text('{"format": 1, "trials": []}')
    words = ["sweep", folder / "space.yaml", "--out", folder / "out"]
    with connected(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
        result = rlstyle(*words, cwd=TESTS)
        assert result.returncode == 0, result.stderr
        tries = iter(range(1000))
        until(lambda: not left_running() or next(tries, None) is None)
        return folder / "out", words, result, left_running()


def trials(folder):
    return [Trial(**each) for each in read_json(folder / "sweep.json")["trials"]]


def test_a_sweep_stops_a_trial_survives_another_and_frees_everything(sweep):
    folder, _, result, left = sweep
    sound, greedy, broken = trials(folder)
    assert (sound.status, greedy.status, broken.status) == ("finished", "stopped", "failed")
    assert "reward 'toy' gave nan" in broken.error and "Traceback" not in result.stderr
    assert len(greedy.checks) < 5 and len(list(folder.glob("stages/rl-*.partial"))) == 1
    assert result.stderr.count("warmup: done in") == 1
    assert "classifier: done in" not in result.stderr  # A run's stages serve a sweep.
    assert left == []


def test_a_weight_cannot_buy_the_ranking(sweep):
    sound, greedy, _ = trials(sweep[0])
    assert greedy.scores["score"] > sound.scores["score"] and greedy.scores["quality"] < sound.scores["quality"]
    assert greedy.checks[0] == sound.checks[0]  # The same warm-up.


def test_the_best_trial_is_ready_to_use_and_to_train_again(sweep):
    folder, results = sweep[0], trials(sweep[0])[0].results
    stage = folder / "stages" / results["stages"][results["best"]]["folder"]
    assert model_bytes(folder / "best") == {file.name: file.read_bytes() for file in stage.glob("*.safetensors")}
    assert load_config(str(folder / "best.yaml")) == Run.finished(folder).config()
    assert Run.finished(folder).config().rl.steps == 20
    assert Rewriter.load(folder).rewrite(["The soup was cold."], to="positive")[0]


def test_a_sweep_is_never_mixed_with_another(sweep):
    assert "this command changes rl.kl; choose another" in rlstyle(*sweep[1], "rl.kl=0.5", cwd=TESTS).stderr
    assert "is not a run folder" in rlstyle("train", "tiny", "--out", sweep[0]).stderr


@pytest.mark.cluster
def test_an_interrupted_search_resumes_and_can_be_extended(tmp_path):
    words = ["sweep", "thresholds", "--recipe", "tiny", "--out", tmp_path, "rl.steps=0", "filter.style_threshold=0.5"]
    driver = psutil.Popen(command(*words, "sweep.trials=2"), stderr=subprocess.DEVNULL, start_new_session=True)
    until(lambda: (tmp_path / "trials" / "1").exists(), driver)
    family = driver.children(recursive=True)
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(60) == 130 and survivors(family) == []
    before = trials(tmp_path)
    assert [trial.status for trial in before] == ["finished", "running"]

    result = rlstyle(*words, "sweep.trials=3")
    assert result.returncode == 0, result.stderr
    after = trials(tmp_path)
    assert after[0] == before[0] and after[1].point == before[1].point and "trial 0: " not in result.stderr
    assert len({str(trial.point) for trial in after if trial.has_ended}) == 3
    assert len(list(tmp_path.glob("stages/infillers-*"))) == 1


@pytest.mark.cluster
def test_a_trial_whose_actor_is_lost_keeps_the_cause(tmp_path):
    words = command("sweep", "thresholds", "--recipe", "tiny", "--out", tmp_path, "sweep.trials=1")
    driver = psutil.Popen(words, stderr=subprocess.DEVNULL)
    (actor,) = until(lambda: descendants(driver, "Trainable.train"), driver)
    actor.kill()
    assert driver.wait(PATIENCE) == 1
    (trial,) = trials(tmp_path)
    assert trial.status == "failed" and "died" in trial.error


@pytest.mark.cluster
def test_trials_with_their_own_scorers_have_one_judge(tmp_path):
    (tmp_path / "space.yaml").write_text("{grid: true, stop_after: null, search: {classifier.steps: [100, 2]}}")
    settings = ["warmup.steps=0", "rl.steps=0", "distill.steps=0", "filter.style_threshold=0"]
    result = rlstyle("sweep", tmp_path / "space.yaml", "--recipe", "tiny", "--out", tmp_path / "out", *settings)
    assert result.returncode == 0, result.stderr
    first, second = trials(tmp_path / "out")  # Both keep the untrained policy.
    assert first.results["stages"]["classifier"] != second.results["stages"]["classifier"]
    assert first.scores == second.scores


@pytest.mark.cluster
def test_the_methods_compete_in_one_sweep_on_two_learners(tmp_path):
    settings = ["learners=2", "rl.steps=0", "distill.steps=0", "rewards.weights={asr: 0, mis: 0}"]
    result = rlstyle("sweep", "methods", "--recipe", "tiny", "--out", tmp_path, *settings)
    assert result.returncode == 0, result.stderr
    outcomes = {trial.point["method"]: trial.error or trial.status for trial in trials(tmp_path)}
    assert outcomes == dict.fromkeys(["mrrl", "flow", "styins"], "finished")
    assert Rewriter.load(tmp_path).rewrite(["The soup was cold."], to="positive")[0]


@pytest.mark.parametrize("name", shipped(SHIPPED))
def test_every_shipped_space_loads_and_begins_with_valid_settings(name):
    space, base = load_space(name, "yelp", [], [])
    configs = [space.config_at(point, base) for point in space.first_points(base)]
    assert len({config.model_dump_json() for config in configs}) == {"ablation": 15, "methods": 3}.get(name, 1)
    assert space.grid or configs[0].rewards.active == base.rewards.active
    assert set(space.first_points(base)[0]) == set(space.search)


def test_variants_may_have_any_name(tmp_path):
    (tmp_path / "space.yaml").write_text("search: {rewards.weights: {low: {rl.kl: 0.1}, high: {rl.kl: 0.2}}}")
    space, base = load_space(str(tmp_path / "space.yaml"), "tiny", [], [])
    assert space.first_points(base) == [{}] and space.config_at({"rewards.weights": "high"}, base).rl.kl == 0.2


def test_a_word_pins_a_key_or_changes_the_sweep():
    space, base = load_space("rewards", "tiny", ["rl={kl: 0.1}", "sweep.trials=3"], [])
    assert "rl.kl" not in space.search and (base.rl.kl, space.size) == (0.1, 3)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("search: {rl.kll: [1, 2]}", "unknown key 'rl.kll'; did you mean 'rl.kl'"),
        ("search: {rl.algorithm: [ppo, dpo]}", "rl.algorithm: Input should be"),
        ("search: {pairs.mask_rate: {low: 0.5, high: 2}}", "pairs.mask_rate: Input should be less"),
        ("search: {rl.kl: {low: 0, high: 1, log: true}}", "above 0 on a log scale"),
        ("search: {dev.sentences: [5, 10]}", "cannot vary dev"),
        ("{grid: true, search: {rl.kl: {low: 0, high: 1}}}", "a grid needs a list"),
        ("{trails: 3, search: {rl.kl: [0, 1]}}", "did you mean 'trials'"),
        ("trials: 3", "nothing left to search"),
    ],
)
def test_a_faulty_space_is_refused_before_ray_starts(tmp_path, space, message):
    (tmp_path / "space.yaml").write_text(space)
    with pytest.raises(SystemExit, match=message):
        main(["sweep", str(tmp_path / "space.yaml"), "--recipe", "tiny", "--out", str(tmp_path / "out")])


def read_report(folder, tmp_path):
    main(["report", str(folder), "--out", str(tmp_path / "page.html")])
    page, tags, parser = (tmp_path / "page.html").read_text(), {}, HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.setdefault(tag, []).append(dict(attributes))
    parser.feed(page)
    assert all(image["src"].startswith("data:image/svg") for image in tags["img"])
    assert tags.keys().isdisjoint({"script", "link", "a", "b"})
    return page, set(re.findall("<h2>(.*)</h2>", page))


def test_the_report_of_a_run_shows_text_as_text(run_copy, tmp_path):
    samples = read_records(run_copy / "samples.jsonl")
    write_records(run_copy / "samples.jsonl", [each | {"source": "", "rewrite": "<script>$x^$"} for each in samples])
    page, sections = read_report(run_copy, tmp_path)
    assert sections >= {"Stages", "Style against content", "Correlations", "Reinforcement learning", "Rewrites"}
    assert "<ins>&lt;script&gt;$x^$</ins>" in page


def test_the_report_of_a_sweep(sweep, tmp_path):
    page, sections = read_report(sweep[0], tmp_path)
    assert sections >= {"Trials", "Dev checks", "Style against content", "Settings against quality", "Rewrites"}
    assert "&lt;b&gt;greedy" in page and "gave nan" in page


def test_tensorboard_has_each_curve_and_the_rewrites(tiny_run):
    board = EventAccumulator(str(tiny_run / "tensorboard")).Reload()
    updates = [each for each in read_records(tiny_run / "metrics.jsonl") if each["stage"] == "rl" and "to" in each]
    for name in ("reward/style", "reward/mis", "kl", "entropy", "throughput"):
        expected = [each[name] for each in updates if each["to"] == "positive"]
        assert [point.value for point in board.Scalars(f"rl/{name}/positive")] == pytest.approx(expected, rel=1e-6)
    assert [each.step for each in board.Tensors("rl/rewrites/text_summary")] == [4, 8]


@given(st.text("ab c,語"), st.text("ab c,語"))
def test_a_diff_holds_both_texts(source, rewrite):
    for text, absent in ((source, "new"), (rewrite, "old")):
        kept = "".join(words for kind, words in word_diff(source, rewrite) if kind != absent)
        assert kept.replace(" ", "") == text.replace(" ", "")


def test_a_diff_marks_whole_words():
    assert word_diff("So cold.", "So bold.") == [("same", "So"), ("old", " cold"), ("new", " bold"), ("same", ".")]


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_the_pareto_front_is_what_nothing_beats(points):
    unbeaten = {p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)}
    assert set(map(tuple, pareto_front(pd.DataFrame(list(points), dtype=float)).to_numpy())) == unbeaten
