"""The two ways to install. Each gives a program that needs nothing from the checkout."""

import hashlib
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from fixtures.gateway import ROOT, binary

RELEASE = ROOT / ".ci/release"

# Stands before the compiler, and fails as a toolchain without the target would.
NO_WASM = """#!/bin/sh
case "$*" in *--target?wasm*) echo "the install needs a Wasm toolchain" >&2; exit 1 ;; esac
exec "$@"
"""


def run(*command, expect=0, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == expect, ended.stdout + ended.stderr[-4000:]
    return ended


def assert_the_demo_runs(program, tmp_path):
    """In an empty home, with no other program to be found."""
    home = tmp_path / "home"
    home.mkdir()
    bare = {"HOME": str(home), "PATH": str(home)}
    assert "handler" in run(f"{program}-hook", "schema", cwd=home, env=bare).stdout
    tour = run(program, "demo", "--json", cwd=home, env=bare, timeout=300)
    assert json.loads(tour.stdout)["scenes"][-1]["exchanges"]


@pytest.mark.slow
def test_the_demo_runs_from_the_release_archive(tmp_path):
    packed = run(RELEASE, "--binary", binary(), "--out", "my releases", cwd=tmp_path)

    archive = tmp_path / packed.stdout.strip()
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert Path(f"{archive}.sha256").read_text() == f"{digest}  {archive.name}\n"
    with tarfile.open(archive) as members:
        assert {(it.uid, it.mode & 0o022) for it in members} == {(0, 0)}
    run("tar", "-xzf", archive, cwd=tmp_path)
    folder = tmp_path / archive.name.removesuffix(".tar.gz")

    for name in ("LICENSE", "CHANGELOG.md", "README.md", "SECURITY.md", "docs/api.md"):
        assert (folder / name).read_text() == (ROOT / name).read_text()
    notices = (folder / "THIRD-PARTY-LICENSES").read_text(errors="replace")
    assert "==== wasmtime v" in notices
    assert "Tokio Contributors" in notices
    assert " ====\n\n==== " not in notices, "a crate has no notice"
    assert (folder / "completions/_countersign").read_text().startswith("#compdef countersign")
    assert "complete -c countersign" in (folder / "completions/countersign.fish").read_text()
    completing = """
        source completions/countersign.bash
        read -r function < <(complete -p countersign | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        COMP_WORDS=(countersign dem) COMP_CWORD=1
        "$function" countersign dem countersign
        echo "${COMPREPLY[@]}"
    """
    assert run("bash", "-c", completing, cwd=folder).stdout == "demo\n"
    assert_the_demo_runs(folder / "countersign", tmp_path)


@pytest.mark.parametrize(
    ("program", "cause"), [("missing", "needs a program"), ("other", "is not countersign")]
)
def test_no_archive_is_made_of_another_program(program, cause, tmp_path):
    (tmp_path / "other").write_text("#!/bin/sh\necho countersign 0.0.0\n")
    (tmp_path / "other").chmod(0o755)

    refused = run(RELEASE, "--binary", program, "--out", "out", cwd=tmp_path, expect=2)

    assert cause in refused.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_demo_runs_after_cargo_install_from_git_with_no_wasm_toolchain(tmp_path):
    """Of what is committed. It is unoptimised, and its dependencies are kept for the next run."""
    wrapper = tmp_path / "no-wasm"
    wrapper.write_text(NO_WASM)
    wrapper.chmod(0o755)
    kept = Path(os.environ["COUNTERSIGN_TOOLS"]) / "install-target"
    # Cargo takes a git checkout to be unchanging, and would reuse another commit's crates.
    run("cargo", "clean", "--workspace", "--target-dir", kept, cwd=ROOT)

    install = ["cargo", "install", "--locked", "--git", ROOT.as_uri(), "countersign"]
    places = ["--debug", "--target-dir", kept, "--root", tmp_path]
    run(*install, *places, cwd=tmp_path, env={**os.environ, "RUSTC_WRAPPER": str(wrapper)})

    assert_the_demo_runs(tmp_path / "bin/countersign", tmp_path)
