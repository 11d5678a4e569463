"""Several learners, and faults, on real Ray."""

import re
import subprocess
from functools import partial

import psutil
import pytest
import requests
import torch
from conftest import (
    AFTER_WARMUP,
    TESTS,
    addresses,
    assert_on_loopback,
    command,
    descendants,
    learned_bytes,
    rewind,
    rlstyle,
    survivors,
    until,
)

from actors.cluster import connected
from actors.learner import run_on_learners
from actors.rewards import ActorPanel
from rlstyle import team
from rlstyle.files import read_records
from rlstyle.job import Job
from rlstyle.mrrl.pairs import select_pairs, write_candidates
from rlstyle.mrrl.prompts import Prompt
from rlstyle.mrrl.rehearsal import triage
from rlstyle.mrrl.update import Updater
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.learner import Learner
from rlstyle.policy.policy import Policy
from rlstyle.rewards.panel import Panel, Rollouts
from rlstyle.run import Run
from rlstyle.scorers import prepare_scorers
from rlstyle.training import Assignment

VARIANTS = [{}, {"algorithm": "ppo"}, {"samples": 1}, {"back_translation": 0, "kl": 0}, {"rehearsal": 1}]


def together_and_alone(run, new_panel, log):
    """In each learner: updates and pairs from the tiny warm-up, in fp32, where batching changes next to nothing."""
    job = Job.of(Assignment(run.config(), run.manifest()["inputs"], run, TESTS), new_panel(), log)
    prepare_scorers(job)
    backbone, warmup = Backbone.load(run.model, "fp32"), run.stage("warmup")
    texts = [lines[:7] for lines in job.corpus.train[::-1]]  # Shares of 3 and 4.
    rewards = job.config.rewards.model_copy(update={"weights": {"naturalness": 0, "mis": 0.1}})  # That one is in bf16.

    def nothing_for_the_first_learner(rollouts):
        rows = zip(rollouts.sources, rollouts.outputs, strict=True)
        return [len(y) / 50 * (x in texts[rollouts.target][3:]) for x, y in rows]

    one_sided = Panel()
    one_sided.rewards = dict.fromkeys(rewards.active, nothing_for_the_first_learner)

    def policies():
        return [Policy.load(backbone, warmup / f"to_{target}.safetensors") for target in (0, 1)]

    def update(settings):
        learners, panel = [Learner(each, 1e-4) for each in policies()], one_sided if "kl" in settings else job.panel
        rl = job.config.rl.model_copy(update=settings)
        prompts = [list(map(Prompt, each)) for each in texts]
        starts, rehearsed = [each.snapshot() for each in policies()], [[], []]
        if rl.rehearsal:
            lenient = Panel()
            lenient.rewards["style"] = lambda rollouts: [x not in texts[rollouts.target][4:6] for x in rollouts.sources]
            prompts, rehearsed = zip(*(triage(prompts[t], starts[t], lenient, t) for t in (0, 1)), strict=True)
        metrics = Updater(learners, starts, panel, rewards, rl).update(prompts, (0,), rehearsed)
        weights = [(each, weight) for each in learners for weight in each.parameters]
        moments = torch.cat([each.optimizer.state[weight]["exp_avg"].flatten() for each, weight in weights])
        return metrics, moments, torch.cat([weight.detach().flatten() for _, weight in weights])

    def everything():
        sources = job.corpus.train[0][:51]
        rewrites = write_candidates(policies()[1], backbone.codec.sources(sources), 3, 0, "writing")
        pairs = select_pairs(job.panel, list(zip(sources, rewrites, strict=True)), 1, job.config.filter, rewards, 1)
        return pairs, [update(settings) for settings in VARIANTS]

    each_learners = team.gather([everything()])
    with team.alone():
        return each_learners, everything()


def test_two_learners_give_the_same_update_as_one(tiny_run, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    run = Run.finished(tiny_run)
    config = run.config().model_validate(
        run.config().model_dump() | {"learners": 2, "actors": {"style": {"replicas": 2}}}
    )
    (first, second), alone = run_on_learners(partial(together_and_alone, run), config, lambda _: None)
    assert first[0] == second[0] == alone[0] != []
    for (metrics, gradient, weights), other, expected in zip(first[1], second[1], alone[1], strict=True):
        assert torch.equal(weights, other[2])
        assert (gradient - expected[1]).norm() < 1e-3 * expected[1].norm()
        assert (weights - expected[2]).abs().mean() < 1e-6  # A step is 1e-4.
        assert metrics == [pytest.approx(each, rel=1e-3, abs=1e-4) for each in expected[0]]


@pytest.mark.parametrize("overlap", [False, True])
def test_requests_go_round_the_replicas_and_start_early_if_they_may_overlap(overlap):
    asked = []

    class Replica:
        def __init__(self, number):
            self.score, self.remote = self, lambda *_: asked.append(number)

    panel = ActorPanel({"style": [Replica(0), Replica(1)]}, overlap, rank=1)
    panel.loaders["style"] = None
    for _ in range(3):
        panel.submit(["style"], Rollouts(["a"], ["b"], 0))
    assert asked == [1, 0, 1] * overlap


def test_too_many_learners_fail_at_once(tmp_path):
    sizes = [f"{key}=9999" for key in ("rl.sources", "infiller.batch_size", "warmup.batch_size", "distill.batch_size")]
    result = rlstyle("train", "tiny", "--out", tmp_path, "learners=9999", *sizes)
    assert result.returncode == 1 and "are short: 9999 needed" in result.stderr.splitlines()[-1]


def start_until_checkpoint(run, tmp_path):
    rewind(run, *AFTER_WARMUP)
    with (tmp_path / "log").open("w") as log:
        driver = psutil.Popen(command("train", "tiny", "--out", run), stdout=subprocess.DEVNULL, stderr=log)
    until(lambda: list(run.glob("stages/rl-*/checkpoint.pt")), driver)
    return driver


def curves(run):
    return [{**record, "seconds": 0, "throughput": 0} for record in read_records(run / "metrics.jsonl")]


@pytest.mark.cluster
@pytest.mark.parametrize("victim", ["RayTrainWorker", "RewardActor"])
def test_a_run_carries_on_to_the_same_weights_after_a_kill(tiny_run, run_copy, tmp_path, victim):
    driver = start_until_checkpoint(run_copy, tmp_path)
    assert [process.kill() for process in descendants(driver, victim)]
    assert driver.wait(600) == 0, (tmp_path / "log").read_text()
    assert ("training resumes" in (tmp_path / "log").read_text()) == (victim == "RayTrainWorker")
    assert learned_bytes(run_copy) == learned_bytes(tiny_run) and curves(run_copy) == curves(tiny_run)


@pytest.mark.cluster
def test_a_killed_driver_resumes_in_one_of_two_competing_commands(tiny_run, run_copy, tmp_path):
    driver = start_until_checkpoint(run_copy, tmp_path)
    workers = descendants(driver, "RayTrainWorker") + descendants(driver, "RewardActor")
    driver.kill()
    driver.wait()
    rivals = [subprocess.Popen(command("train", "tiny", "--out", run_copy), stderr=subprocess.PIPE) for _ in range(2)]
    refused, resumed = sorted((rival.communicate()[1].decode() for rival in rivals), key=len)
    assert sorted(rival.returncode for rival in rivals) == [0, 1], resumed
    assert "another command is training" in refused and "0/8" not in resumed
    assert learned_bytes(run_copy) == learned_bytes(tiny_run) and curves(run_copy) == curves(tiny_run)
    assert survivors(workers) == []


@pytest.mark.cluster
def test_a_reward_that_always_crashes_ends_the_run(run_copy):
    result = rlstyle("train", "tiny", "--out", run_copy, "--overwrite", "rewards.custom.x=toy_rewards:fatal", cwd=TESTS)
    assert result.returncode == 1 and "lost the actor of reward 'x'" in result.stderr.splitlines()[-1]


@pytest.mark.cluster
def test_the_private_dashboard_is_on_loopback_and_needs_its_token(capfd):
    with connected(dashboard=True):
        address, token = re.search(r"at (\S+); its token is (\w+)", capfd.readouterr().err).groups()
        attempts = [{}, {"Authorization": f"Bearer {token}"}]
        assert [requests.get(f"{address}/api/jobs/", headers=each).status_code for each in attempts] == [401, 200]
        assert_on_loopback(addresses(psutil.Process()))
