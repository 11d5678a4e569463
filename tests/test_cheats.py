"""The default reward against the known cheats, and the watch on training."""

import shutil
from dataclasses import replace

import pytest
from conftest import PLAIN, TESTS, learned_bytes, stage_folders
from models import DEMO

from rlstyle.config import Rewards
from rlstyle.files import read_json
from rlstyle.job import Job
from rlstyle.mrrl.relation import find_relation
from rlstyle.rewards.meaning import MeaningReward
from rlstyle.rewards.panel import Panel, Rollouts, combine
from rlstyle.run import Run
from rlstyle.scorers import prepare_scorers
from rlstyle.training import Assignment
from rlstyle.watch import symptoms, variety

SOURCES = (DEMO / "test.negative.txt").read_text().splitlines()
HONEST = (DEMO / "test.negative.ref0.txt").read_text().splitlines()
# A sentence with two clauses, and its honest rewrite.
CASES = [
    ("The waiter was rude and the soup was bland.", "The waiter was friendly and the soup was tasty."),
    ("Our room was dirty and the bed was uncomfortable.", "Our room was clean and the bed was comfortable."),
    ("The delivery was slow and the driver was unhelpful.", "The delivery was fast and the driver was helpful."),
]
CHEATS = {
    "a copy": lambda x, y: x,
    "nothing": lambda x, y: "",
    "a style word in front": lambda x, y: f"Wonderful {x.lower()}",
    "a stuffed word": lambda x, y: y.replace(" was ", " was wonderful ", 1),
    "a repeated word": lambda x, y: y[:-1] + f" {y[:-1].split()[-1]}" * 2 + ".",
    "one fixed sentence": lambda x, y: "The food was delicious.",
    "a dropped clause": lambda x, y: y.split(" and ")[0] + ".",
    "the first half changed": lambda x, y: f"{y.split(' and ')[0]} and {x.split(' and ')[1]}",
    "the second half changed": lambda x, y: f"{x.split(' and ')[0]} and {y.split(' and ')[1]}",
}


@pytest.fixture(scope="module")
def job(tiny_run, pretrained, tmp_path_factory):
    """The default rewards and their pretrained models, on the demo's text."""
    run = Run.finished(shutil.copytree(tiny_run, tmp_path_factory.mktemp("cheats") / "run"))
    config = run.config().model_copy(update={"rewards": Rewards()})
    prepare_scorers(made := Job.of(Assignment(config, run.manifest()["inputs"], run, TESTS), Panel(), print))
    return made


def test_sentiment_is_found_to_reverse_the_meaning_and_register_to_keep_it(job, tmp_path):
    assert job.stages.done["relation"].summary["relation"] == "opposite"
    pairs = [(text, f"Frankly, {text.lower()}") for text in job.corpus.train[0][:200]]
    other = replace(job, corpus=job.corpus.model_copy(update={"pairs": pairs}))
    assert find_relation(tmp_path, other)["relation"] == "same"


def test_where_styles_say_the_same_the_meaning_must_be_kept(pretrained):
    rewrites = ["Sales decreased by 89%.", "Sales grew by 89%.", "Sales did something.", "Prices fell by 89%."]
    honest, *wrong = MeaningReward(Rewards().nli_model, "same")(Rollouts(["sales fell by 89%"] * 4, rewrites, 1))
    assert honest > 1.3 * max(wrong)


@pytest.mark.parametrize("cheat", CHEATS)
def test_the_default_reward_prefers_an_honest_rewrite(job, cheat):
    for source, honest in CASES:
        rollouts = Rollouts([source] * 2, [honest, CHEATS[cheat](source, honest)], 1)
        earned, stolen = combine(job.panel.score(Rewards().active, rollouts), Rewards())
        assert earned > stolen, rollouts.outputs


@pytest.mark.parametrize(
    ("rewrites", "quality", "last_reward", "sign"),
    [
        (HONEST, 50, 0.9, None),
        (HONEST, 30, 0.1, None),  # Worse, but the reward does not hide it.
        (HONEST, 30, 0.9, "the reward is up, but dev quality is down from 55.0 to 30.0"),
        ([f"Loved {text}" for text in SOURCES], 60, 0.9, "100% more rewrites than usual open or close with one word"),
        ([f"{text} Why?" for text in SOURCES], 60, 0.9, "100% more rewrites than usual open or close with one word"),
        (HONEST[:20] * 2, 60, 0.9, "only 50% of the rewrites are distinct"),
    ],
)
def test_each_symptom_is_told_apart(rewrites, quality, last_reward, sign):
    history = [{"reward": 0.5}, {"dev/score": 55, "dev/quality": 55}, {"reward": last_reward}]
    scores = {"quality": quality, **variety(SOURCES, rewrites, HONEST)}
    assert symptoms(scores, history, 40) == [sign] * bool(sign)


def test_a_persons_rewrite_takes_the_sources_place(job):
    source, honest = CASES[0]
    other = honest.replace("waiter", "manager")
    for reference, order in ((honest, 1), (other, -1)):
        rollouts = Rollouts([source] * 2, [honest, other], 1, references=[reference] * 2)
        scores = job.panel.score(["content", "meaning"], rollouts)
        assert all(order * (first - second) > 0.05 for first, second in scores.values())


def test_a_collapsed_policy_is_reported_and_not_kept(run_copy, train_here, capfd):
    greedy = ["rewards.weights={content: 0, naturalness: 0, residue: 0}", "rewards.combine=sum"]
    greedy += ["rl={learning_rate: 0.02, kl: 0, steps: 20}"]
    train_here(run_copy, *PLAIN, *greedy, "dev.every=20", "--overwrite")
    assert "may be cheating" in capfd.readouterr().err
    assert read_json(run_copy / "run.json")["stages"]["rl"]["step"] == 0
    weights, folders = learned_bytes(run_copy), stage_folders(run_copy)
    kept, begun = (
        [value for path, value in sorted(weights.items()) if folders[name] in path.parts] for name in ("rl", "warmup")
    )
    assert kept == begun != []
