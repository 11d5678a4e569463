import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

os.environ["HF_HUB_OFFLINE"] = "1"  # No test may download.
settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")


def rlstyle(*words, stdin="", cwd=None):
    """Run the command line as a user would."""
    command = [sys.executable, "-m", "rlstyle", *map(str, words)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd, timeout=600)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """The tiny recipe, trained once through the command line and Ray. Tests must not change it."""
    folder = tmp_path_factory.mktemp("runs") / "tiny"
    result = rlstyle("train", "tiny", "--out", folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def run_copy(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "copy")


@pytest.fixture
def data(tmp_path):
    """A small corpus folder with a train file for each style and nothing else."""
    folder = tmp_path / "data"
    folder.mkdir()
    for style, word in (("negative", "awful"), ("positive", "lovely")):
        (folder / f"train.{style}.txt").write_text("".join(f"Dish {i} was {word}.\n" for i in range(40)))
    return folder
