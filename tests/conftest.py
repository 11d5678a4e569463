import ipaddress
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from hypothesis import settings

from rlstyle.cli import main
from rlstyle.config import Rewards
from rlstyle.files import read_json
from rlstyle.rewards.panel import Panel

os.environ["HF_HUB_OFFLINE"] = "1"  # Only `pretrained` may download.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its children.
settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")

TESTS = Path(__file__).parent
PLAIN = ["rewards.weights={asr: 0, mis: 0}", "distill.steps=0"]
AFTER_WARMUP = ("rl", "teacher", "distill", "distill-rl")
PATIENCE = 600


def command(*words):
    return [sys.executable, "-m", "rlstyle", *map(str, words)]


def rlstyle(*words, stdin="", cwd=None):
    """Run the command line as a user would."""
    return subprocess.run(command(*words), input=stdin, capture_output=True, text=True, cwd=cwd, timeout=PATIENCE)


def trainer(patch):
    """The train command with its learner and rewards in this process, which spares Ray's start."""
    patch.setattr("actors.learner.run_on_learners", lambda work, config, log, dashboard: work(Panel, log))
    return lambda run, *words: main(["train", "tiny", "--out", str(run), *map(str, words)])


def train_in_process(run, *words):
    """For fixtures that outlive a test, and so its monkeypatch."""
    with pytest.MonkeyPatch.context() as patch:
        trainer(patch)(run, *words)


def until(condition, running=None):
    """Wait for a true value, as long as the process `running` is."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline and not (running and running.poll() is not None)
        time.sleep(0.02)
    return found


def descendants(process, title):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [child] * (title in " ".join(child.cmdline()[:1]))
    return found


def addresses(process):
    """Both ends of every socket of its descendants."""
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [end for link in child.net_connections() for end in (link.laddr, link.raddr) if end]
    return found


def assert_on_loopback(ends):
    assert ends and [ip for ip, _ in ends if not ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback] == []


def survivors(processes):
    return [each for each in psutil.wait_procs(processes, 20)[1] if each.status() != psutil.STATUS_ZOMBIE]


def model_bytes(run):
    return {path.name: path.read_bytes() for path in (run / "model").glob("to_*.safetensors")}


def stage_folders(run):
    return {name: stage["folder"] for name, stage in read_json(run / "run.json")["stages"].items()}


def learned_bytes(run):
    """The weights of every stage, not only of the best, which an early check may have fixed."""
    folders = stage_folders(run).values()
    files = [file for folder in folders for file in (run / "stages" / folder).glob("*.safetensors")]
    return {file.relative_to(run): file.read_bytes() for file in files}


def rewind(run, *stages):
    """Make a finished run look as if it had stopped before these stages."""
    for stage in stages:
        shutil.rmtree(run / "stages" / stage_folders(run)[stage])
    manifest = read_json(run / "run.json")
    (run / "run.json").write_text(json.dumps({key: manifest[key] for key in ("format", "styles", "inputs")}))
    shutil.rmtree(run / "model")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, worker_id):
    """The tiny recipe, trained once through the command line and Ray. Tests must not change it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "tiny"  # Parallel workers share it.
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "model").exists():
            result = rlstyle("train", "tiny", "--out", folder)
            assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def pretrained():
    """The default rewards' two models, fetched by a process of its own into the Hub's cache."""
    fetch = "import sys, huggingface_hub as hub; hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:])"
    for name in (Rewards().language_model, Rewards().nli_model):
        words = [sys.executable, "-c", fetch, name, "*.json", "*.txt", "model.safetensors"]
        subprocess.run(words, env=os.environ | {"HF_HUB_OFFLINE": "0"}, check=True, timeout=PATIENCE)
    return [f"rewards.language_model={Rewards().language_model}", f"rewards.nli_model={Rewards().nli_model}"]


@pytest.fixture
def run_copy(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "copy")


@pytest.fixture
def train_here(monkeypatch):
    return trainer(monkeypatch)


@pytest.fixture
def data(tmp_path):
    """A small corpus folder with a train file for each style and nothing else."""
    folder = tmp_path / "data"
    folder.mkdir()
    for style, word in (("negative", "awful"), ("positive", "lovely")):
        (folder / f"train.{style}.txt").write_text("".join(f"Dish {i} was {word}.\n" for i in range(40)))
    return folder
