"""Policies in JavaScript and Python, built with their real tools and run in the real sandbox."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from fixtures.gateway import ROOT, binary

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("language", ["js", "python"])]

HERE = Path(__file__).with_name("languages")
SOURCE = {"js": "policy.js", "python": "policy.py"}
TOOLS = {"js": "package.json", "python": "requirements.txt"}


@pytest.fixture
def policy(tmp_path):
    """Runs `countersign policy` in an empty folder, with a space in its path."""
    folder = tmp_path / "my policies"
    folder.mkdir()

    def run(*words, expect=0):
        command = [binary(), "policy", *map(str, words)]
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
        assert ended.returncode == expect, ended.stdout + ended.stderr
        return ended

    run.folder = folder
    return run


def test_the_twin_has_the_rust_policys_rules_and_passes_its_scenarios(language, policy):
    rust, twin = ROOT / "examples/refund-policy", policy.folder / "twin"
    built = shutil.ignore_patterns(".countersign", "node_modules", "policy.wasm")
    shutil.copytree(f"{rust}-{language}", twin, ignore=built)

    policy("build", twin)
    policy("test", rust, "--replace", twin, "--coverage", "--cache", "cache")

    ours, theirs = (
        json.loads(policy("inspect", it, "--json", "--cache", "cache").stdout)
        for it in (twin, rust)
    )
    assert ours["manifest"]["rules"] == theirs["manifest"]["rules"]
    assert ours["decisions"] == ["call-check"]
    assert all(name.startswith("countersign:policy/") for name in ours["imports"])
    assert {"js": "JavaScript", "python": "Python"}[language] in ours["toolchain"]
    if language == "python":
        assert_typed(twin)


def test_a_new_policy_passes_its_scenario_and_can_make_every_decision(language, policy):
    policy("new", "mine", "--lang", language)
    source = policy.folder / "mine" / SOURCE[language]
    template = source.read_text()

    # A misspelt member would be a rule that is never asked.
    source.write_text(template.replace(" check(", " chek("))
    assert "no member `chek`" in policy("build", "mine", expect=2).stderr

    # Compiling takes minutes, so one component has the template's rule and the other decisions.
    more = (HERE / f"decisions.{language}.txt").read_text()
    source.write_text(template.removesuffix("};\n") + more)
    shutil.copy(HERE / "decisions.toml", policy.folder / "mine/scenarios")
    policy("build", "mine")
    # A report that is written beside the sources is not one of them.
    for report in ["report.json", "report.txt"]:
        (policy.folder / "mine" / report).write_text("{}")
    policy("test", "mine")
    if language == "python":
        assert_typed(policy.folder / "mine")

    tools = policy.folder / "mine" / TOOLS[language]
    tools.write_text(tools.read_text() + "\n")
    assert "is stale" in policy("test", "mine", expect=2).stderr


def test_a_policy_can_use_every_look_up_and_hide_rows(language: str, policy: Any) -> None:
    policy("new", "office", "--lang", language)
    office = policy.folder / "office"
    shutil.rmtree(office / "scenarios")
    shutil.copytree(HERE / "office/scenarios", office / "scenarios")
    shutil.copy(HERE / "office/settings.toml", office)
    source = (HERE / "office" / SOURCE[language]).read_text()

    # Half of the decision would leave rows unjudged. Here another method takes each half's place.
    for half in ["filters", "row"]:
        (office / SOURCE[language]).write_text(source.replace(f" {half}(", " treatment("))
        assert "both `filters` and `row`" in policy("build", office, expect=2).stderr

    (office / SOURCE[language]).write_text(source)
    policy("build", office)
    policy("test", office, "--coverage", "--cache", "cache")
    inspected = json.loads(policy("inspect", office, "--json", "--cache", "cache").stdout)
    assert sorted(inspected["decisions"]) == ["approval", "call-check", "row-filter"]

    def evaluate(question: str, expect: int) -> list[str]:
        """Each answer's rule, or its verdict if it has none."""
        (policy.folder / "question.toml").write_text(question)
        ended = policy("eval", office, "question.toml", "--json", "--cache", "cache", expect=expect)
        return [it["rule"] or it["verdict"] for it in json.loads(ended.stdout)["answers"]]

    assert evaluate(refund(), expect=0) == ["allow"]
    assert evaluate(refund(time="2030-01-07T07:59:00Z"), expect=1) == ["closed"]
    assert evaluate('application_name = "shop"' + refund(), expect=0) == ["allow"]
    assert evaluate('application_name = "archive"' + refund(), expect=1) == ["closed"]
    assert evaluate(refund(flagged="true"), expect=1) == ["flagged"]
    assert evaluate(refund(other="40.01"), expect=1) == ["above-sum"]

    north = 'subject.attributes.region = "north"\n[rows.order]\n'
    assert evaluate(north, expect=0) == ["filtered"]
    assert evaluate('subject.roles = ["finance"]\n[rows.order]', expect=0) == ["all"]
    assert evaluate(north + '1.region = "north"', expect=0) == ["allow"]
    rows = [f'{100 + n}.region = "{region}"' for n, region in enumerate(["north", "south"] * 25)]
    assert evaluate(north + "\n".join(rows), expect=1) == ["allow", "other-region"] * 25

    (office / "settings.toml").write_text('zone = "Mars/Olympus"')
    refused = policy("eval", office, "question.toml", "--cache", "cache", expect=2)
    assert "this is no time zone" in refused.stderr
    if language == "python":
        assert_typed(office)


def refund(time: str = "2030-01-07T08:00:00Z", flagged: str = "false", other: str = "40") -> str:
    """A question for `policy eval`. By default, the office policy only just allows it."""
    return f"""
        time = "{time}"

        [call]
        process = "refund_order"
        arguments.amount = 60
        records.1 = {{ customer = "7" }}
        related = {{ customer.7.flagged = {flagged}, payee = {{}} }}
        others = [{{ process = "refund_order", arguments.amount = {other}, ids = ["4"] }}]
    """


def assert_typed(folder):
    """The SDK and a policy can be checked only here, beside the bindings that a build made."""
    paths = os.pathsep.join([".countersign/sdk", ".countersign/bindings"])
    files = ["-m", "policy", "-m", "build", "-p", "countersign"]
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *files],
        cwd=folder,
        env={**os.environ, "MYPYPATH": paths},
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
