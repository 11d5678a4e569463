"""What a run asks of a cluster, and the cluster file."""

import pytest
import ray
import yaml
from conftest import TESTS
from hypothesis import given
from hypothesis import strategies as st
from ray.autoscaler._private.util import prepare_config, validate_config

from actors.nodes import Node, nodes_at_full_size
from actors.resources import plan_resources
from rlstyle import UserError
from rlstyle.config import Config

CLUSTER = (TESTS.parent / "cluster.yaml").read_text()
ONE, MANY = range(1, 2), range(1, 99)


def plan(nodes, trials=ONE, **settings):
    config = Config(**settings)
    return plan_resources(nodes, config, config.scorers, trials)


def test_the_cluster_file_is_valid_private_and_pinned():
    cluster = prepare_config(yaml.safe_load(CLUSTER))  # With Ray's defaults filled in.
    validate_config(cluster)
    commands = " ".join(command for key in cluster if key.endswith("commands") for command in cluster[key])
    assert "--dashboard-host=127.0.0.1" in commands and "0.0.0.0" not in commands and "ray-wheels" not in commands
    assert cluster["auth_mode"] == "token"
    assert all(f":{ray.__version__}-" in cluster["docker"][image] for image in ("head_image", "worker_image"))
    assert nodes_at_full_size(cluster) == [Node(0), *[Node(8, 1)] * 4]


def test_a_laptop_runs_one_thing_at_a_time_on_all_cores():
    alone, pair = plan([Node(2)], MANY), plan([Node(2)], learners=2)
    assert (alone.threads, alone.trials, alone.overlap, pair.threads) == (2, 1, False, 1)
    assert plan([Node(64)]).overlap and plan([Node(64)], MANY).trials == 4


def test_one_gpu_holds_a_learner_and_every_large_reward():
    found = plan([Node(8, 1)], rewards={"preset": "r2"}, actors={"naturalness": {"replicas": 6}})
    assert found.for_learner["GPU"] + sum(map(sum, found.rewards.values())) <= 1
    assert len(found.rewards["naturalness"]) == 6 and all(found.rewards["mis"]) and not any(found.rewards["style"])
    assert found.overlap


def test_a_sweep_fills_the_gpus():
    nodes = nodes_at_full_size(yaml.safe_load(CLUSTER))
    assert [plan(nodes, MANY, **each).trials for each in ({}, {"learners": 2}, {"gpus": 0.3})] == [4, 2, 12]


@pytest.mark.parametrize(
    ("nodes", "settings", "message"),
    [
        ([Node(2)], {"learners": 3}, r"CPUs are short: 3 needed, at most 2 to be had \(learners=3\)"),
        ([Node(2)], {"learners": 2, "trials": range(2, 3)}, "4 needed.*in each of 2 trials at once"),
        ([Node(8)], {"gpus": 1}, "GPUs are short: 2 needed, at most 0"),
        ([Node(8)], {"actors": {"style": {"gpus": 0.5}}}, r"at most 0 to be had \(actors.style 1 x 0.5\)"),
        ([Node(8, 2)], {"learners": 3}, "GPUs are short: 3 needed, at most 2"),
        ([Node(8, 1)], {"actors": {"naturalness": {"gpus": 0.5}}}, "2 needed, at most 1.*actors.naturalness"),
    ],
)
def test_what_can_never_be_met_is_named(nodes, settings, message):
    with pytest.raises(UserError, match=message):
        plan(nodes, **settings)


@given(st.lists(st.integers(0, 70), min_size=1, max_size=4), st.integers(1, 16))
def test_a_plan_on_cpus_leaves_room_for_the_rewards(cpus, learners):
    learners = min(learners, sum(cpus))
    if learners:
        found = plan([Node(count) for count in cpus], MANY, learners=learners)
        assert sum(count // found.threads for count in cpus) >= found.trials * learners
        assert 0 < found.for_learner["CPU"] < found.threads
