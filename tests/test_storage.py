"""Locks, checkpoints and S3."""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import boto3
import psutil
import pytest
from conftest import command, descendants, learned_bytes, model_bytes, rewind, rlstyle, stage_folders, until
from moto.server import ThreadedMotoServer

from rlstyle import Rewriter, UserError
from rlstyle.files import write_text
from rlstyle.rewards.panel import Panel
from rlstyle.stages import Stages
from rlstyle.storage import lease, place_at, s3


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """An empty bucket on a loopback server, with settings that let no client look anywhere else."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    for key in [key for key in os.environ if key.startswith("AWS_")]:
        monkeypatch.delenv(key)
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "DEFAULT_REGION": "us-east-1"}
    settings |= {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy", "EC2_METADATA_DISABLED": "true"}
    for key, value in (settings | dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), os.devnull)).items():
        monkeypatch.setenv(f"AWS_{key}", value)
    s3._client.cache_clear()
    name = f"bucket-{time.monotonic_ns()}"
    boto3.client("s3").create_bucket(Bucket=name)
    yield place_at(f"s3://{name}")
    server.stop()


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.1)
    return place_at(tmp_path / "runs") if request.param == "folder" else request.getfixturevalue("bucket") / "runs"


def put(place, text):
    with place.writing() as path:
        write_text(path, text)


def test_a_place_is_not_confused_with_its_namesakes(place):
    for name in ("a/x", "a/deep/y", "ab/z", "a.partial/w"):
        put(place / name, name)
    assert sorted((place / "a").names()) == ["deep", "x"]
    assert (place / "a" / "x").is_file() and not (place / "a").is_file()
    (place / "a").remove()
    assert sorted(place.names()) == ["a.partial", "ab"]


def test_a_file_changed_in_s3_is_read_anew(bucket):
    for text in ("old", "new"):
        boto3.client("s3").put_object(Bucket=bucket.local.name, Key="file", Body=text)
        assert (bucket / "file").pull().read_text() == text


def test_a_missing_bucket_or_another_scheme_is_named(bucket):
    with pytest.raises(UserError, match=r"s3://absent/run.*NoSuchBucket"):
        Rewriter.load("s3://absent/run")
    with pytest.raises(UserError, match="neither a folder nor an s3"):
        place_at("gs://bucket/run")


def test_a_held_lock_is_refused_and_a_released_one_is_free(place):
    with (place / ".lock").locked(), pytest.raises(UserError, match="busy"), (place / ".lock").locked("busy"):
        pass
    with (place / ".lock").locked("busy"):
        put(place / "file", "mine")


def test_a_silent_holder_loses_its_lease_and_can_write_no_more(bucket, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.3)
    with ExitStack() as stack:
        with monkeypatch.context() as asleep:
            asleep.setattr(lease.Lease, "_keep", lambda self: None)
            stack.enter_context((bucket / ".lock").locked())
        stack.enter_context(lease.Lease(boto3.client("s3"), bucket.local.name, ".lock").held("busy"))
        with pytest.raises(UserError, match="another command has taken over"):
            put(bucket / "file", "stale")
    assert not (bucket / "file").is_file()


def test_trials_that_need_one_stage_make_it_once(place):
    made = []

    def work(folder):
        made.append(folder)
        time.sleep(0.3)
        return {"answer": 42}

    with ThreadPoolExecutor(3) as pool:
        stages = list(pool.map(lambda _: Stages(place, 0, "text").run("slow", [], work), range(3)))
    assert len(made) == 1 and [stage.summary for stage in stages] == [{"answer": 42}] * 3


@pytest.mark.parametrize("unwritable", ["checkpoint.pt", "to_1.safetensors", "stage.json"])
def test_a_full_disk_or_a_cut_off_write_costs_no_checkpoint(tiny_run, run_copy, train_here, monkeypatch, unwritable):
    stage = run_copy / "stages" / f"{stage_folders(run_copy)['rl']}.partial"
    scratch, resumed_with = stage / f".{unwritable}.partial", []
    rewind(run_copy, "rl")

    def fill_the_disk(log):
        if log.stage == "rl" and log.samples and not scratch.is_symlink():
            scratch.symlink_to("/dev/full")

    monkeypatch.setattr("actors.learner.run_on_learners", lambda work, *_: work(Panel, fill_the_disk))
    with pytest.raises(SystemExit, match="No space left on device"):
        train_here(run_copy)
    (stage / ".checkpoint.pt.partial").write_bytes((stage / "checkpoint.pt").read_bytes()[:1000])

    monkeypatch.setattr("actors.learner.run_on_learners", lambda work, *_: work(Panel, resumed_with.append))
    train_here(run_copy)
    assert next(log for log in resumed_with if log.stage == "rl").samples
    assert learned_bytes(run_copy) == learned_bytes(tiny_run)


@pytest.mark.cluster
def test_a_run_in_s3_resumes_after_its_machine_is_lost(bucket, tiny_run, tmp_path):
    run = bucket / "runs" / "tiny"
    checkpoint = run / "stages" / f"{stage_folders(tiny_run)['rl']}.partial" / "checkpoint.pt"
    driver = psutil.Popen(command("train", "tiny", "--out", run), cwd=tmp_path)
    until(lambda: time.sleep(0.1) or checkpoint.is_file(), driver)
    for process in (*descendants(driver, "RayTrainWorker"), driver):  # Neither releases its lock.
        process.kill()
    assert checkpoint.is_file()

    result = rlstyle("train", "tiny", "--out", run, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "warmup: already done" in result.stderr and "0/8" not in result.stderr
    assert learned_bytes(run.pull()) == learned_bytes(tiny_run) and model_bytes(run.pull()) == model_bytes(tiny_run)
    assert list(tmp_path.iterdir()) == [] and not checkpoint.is_file()
    rewriters = [Rewriter.load(each) for each in (str(run), tiny_run)]
    assert len({each.rewrite(["The soup was cold."], to="positive")[0] for each in rewriters}) == 1
    assert rlstyle("report", run).stdout == f"{run}/report.html\n" and (run / "report.html").is_file()
