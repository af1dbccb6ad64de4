"""examples/pytest, installed with pip as its README says."""

import json
import os
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

from fixtures.gateway import ROOT, binary

PACKAGE = ROOT / "examples/pytest"

HEAD = f"""
import os, pathlib, signal
from pytest_countersign import Policy

SHOP = {json.dumps(str(PACKAGE / "shop.toml"))}

def test_it(countersign):
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*install, "--target", folder, PACKAGE], check=True)
    return folder


@pytest.fixture
def run(installed, tmp_path):
    """Runs pytest on a path, or on the body of one test."""

    def run(tests):
        if isinstance(tests, str):
            (tmp_path / "test_it.py").write_text(HEAD + "    " + tests.replace("\n", "\n    "))
            tests = "test_it.py"
        environment = {
            "PYTHONPATH": str(installed),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "COUNTERSIGN_BINARY": binary(),
            "COUNTERSIGN_CACHE": str(installed / "compiled"),
            "TMPDIR": str(tmp_path),
        }
        # The name is that of the entry point, which pytest otherwise loads unasked.
        command = [sys.executable, "-m", "pytest", "-p", "countersign", "-p", "no:cacheprovider"]
        return subprocess.run(
            [*command, "-W", "error", tests],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
        )

    return run


def test_the_example_passes(installed, run):
    ended = run(PACKAGE)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert (installed / "pytest_countersign/py.typed").exists()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('countersign(SHOP, policies=[Policy(builtin="standart")])', "did you mean `standard`?"),
        ('countersign(SHOP).step(list="tools", expect={"tools": []})', '"list_orders"'),
        ("countersign(SHOP).person().confirm()", "0 cards are pending"),
    ],
)
def test_a_mistake_fails_the_test_with_its_cause(run, body, words):
    ended = run(body)
    assert ended.returncode == 1
    assert words in ended.stdout


@pytest.mark.parametrize("ending", ["assert False", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_no_server_outlives_its_test(run, tmp_path, ending):
    assert run(f"pathlib.Path('url').write_text(countersign(SHOP).url)\n{ending}").returncode != 0

    address = ("127.0.0.1", urlsplit((tmp_path / "url").read_text()).port)
    give_up = time.monotonic() + 60
    while time.monotonic() < give_up:
        with socket.socket() as probe:
            if probe.connect_ex(address) != 0:
                return
        time.sleep(0.05)
    pytest.fail("the gateway still listens")
