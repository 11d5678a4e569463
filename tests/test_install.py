"""The package as users install it."""

import os
import subprocess
import sys

from conftest import PATIENCE, TESTS

LOOK_AROUND = """
import rlstyle
from importlib.resources import files
from rlstyle.corpus import load_corpus
from rlstyle.recipes import load_config
from rlstyle.sweep.space import load_space
load_space("rewards", "yelp", [], [])
print(rlstyle.__file__, load_config(None).data.folder, *load_corpus(load_config(None).data).styles)
print(*(files("rlstyle").joinpath(name).is_file() for name in ("model_card.md", "report/page.html", "py.typed")))
"""


def test_an_installed_wheel_finds_its_recipes_spaces_and_demo(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path, TESTS.parent]
    subprocess.run(install, check=True, timeout=PATIENCE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    package, demo, *rest = subprocess.check_output(
        [sys.executable, "-c", LOOK_AROUND], cwd="/", env=environment
    ).split()
    assert package.startswith(bytes(tmp_path)) and demo.startswith(bytes(tmp_path))
    assert rest == [b"negative", b"positive", b"True", b"True", b"True"]
