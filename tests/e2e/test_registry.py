"""The recipe in docs/signing.md, run as it is written, with oras and a real registry."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fixtures.gateway import ROOT, Gateway, binary
from fixtures.process import free_port
from fixtures.registry import running_registry

pytestmark = pytest.mark.slow

RECIPE = (ROOT / "docs/signing.md").read_text().split("## Shipping through a registry")[1]
PUBLISH, FETCH = re.findall(r"```sh\n(.*?)```", RECIPE, re.DOTALL)[:2]


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a folder of `tmp_path`, with a registry of its own."""
    (tmp_path / "registry").mkdir()
    with running_registry(tmp_path / "registry") as registry:
        programs = [Path(binary()).parent, Path(os.environ["ORAS_BINARY"]).parent, os.defpath]
        environment = {
            "PATH": os.pathsep.join(map(str, programs)),
            "HOME": str(tmp_path),
            # oras speaks plain HTTP to a registry of this name only.
            "REPOSITORY": f"{registry.replace('127.0.0.1', 'localhost')}/team/shop",
        }

        def shell(folder, script, **variables):
            (tmp_path / folder).mkdir(exist_ok=True)
            return subprocess.run(
                ["sh", "-ec", script],
                cwd=tmp_path / folder,
                env={**environment, **variables},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )

        yield shell


def passes(ended):
    assert ended.returncode == 0, ended.stdout


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_signed_set_up_travels_through_a_registry_and_an_old_or_altered_one_is_refused(
    shell, tmp_path
):
    shop, server = tmp_path / "ci/shop", tmp_path / "server"
    shutil.copytree(ROOT / "examples/demo", shop, ignore=shutil.ignore_patterns("src", "target"))
    shutil.copy(ROOT / "examples/refund-policy/policy.wasm", shop / "refunds.wasm")
    edit(shop / "countersign.toml", "../refund-policy/policy.wasm", "refunds.wasm")
    passes(shell("ci", "countersign policy keygen release.key"))
    passes(shell("server", "cp ../ci/release.key.pub ."))

    passes(shell("ci", PUBLISH, SERIAL="1"))
    edit(shop / "countersign.toml", "limit = 20", "limit = 10")
    passes(shell("ci", PUBLISH, SERIAL="2"))
    # Someone who can push, and has no key.
    edit(shop / "connector.toml", 'items = "items"', 'items = "note"')
    passes(shell("ci", PUBLISH.split("\n", 1)[1], SERIAL="3"))

    passes(shell("server", FETCH, SERIAL="2"))
    altered = shell("server", FETCH, SERIAL="3")
    assert altered.returncode == 1
    assert "differs from what was signed, in: connector" in altered.stdout
    assert (server / "current").readlink() == Path("releases/2/shop")

    # Nothing here calls the application.
    deployment = {
        "SHOP_URL": f"http://127.0.0.1:{free_port()}",
        "COUNTERSIGN_TRUSTED_KEYS": str(server / "release.key.pub"),
    }
    gateway = Gateway(server / "current/countersign.toml", server, deployment)
    with gateway:
        pass

    passes(shell("server", FETCH, SERIAL="1"))
    options = "--config current/countersign.toml --state state"
    older = shell("server", f"countersign check {options}", **deployment)
    assert "has serial 1, which is older than `shop` serial 2" in older.stdout
    passes(shell("server", f"countersign policy rollback {options}", **deployment))
    with gateway:
        logged = shell("server", f"countersign audit list {options}", **deployment)
    assert "roll_back_signature  set-up `shop` serial 1" in logged.stdout
