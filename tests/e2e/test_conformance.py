"""The official MCP conformance suite, against the demo's gateway, in both eras."""

import json
import os
import re
import subprocess
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from fixtures import process
from fixtures.bearer import adding_bearer
from fixtures.gateway import binary

pytestmark = pytest.mark.slow

KNOWN = tomllib.loads(Path(__file__).with_name("conformance.toml").read_text())


@pytest.fixture
def mcp_url():
    command = [binary(), "demo", "--serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as demo:
        try:
            served = json.loads(demo.stdout.readline())
            token = served["people"]["support"]["assistant_token"]
            with adding_bearer(served["url"], token) as url:
                yield f"{url}/mcp"
        finally:
            process.stop(demo)


def run_suite(url, revision, folder):
    """Each check that was made, with its `scenario:check` as its name."""
    suite = [os.environ["MCP_CONFORMANCE"], "server", "--url", url, "--requirements", revision]
    ran = subprocess.run([*suite, "-o", folder], capture_output=True, text=True, timeout=900)
    results = sorted(folder.glob("*/checks.json"))
    assert results, ran.stdout + ran.stderr
    for result in results:
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", result.parent.name)[1]
        for check in json.loads(result.read_text()):
            yield {**check, "scenario": scenario, "name": f"{scenario}:{check['id']}"}


@pytest.mark.parametrize("revision", KNOWN["must_run"])
def test_every_check_passes_or_has_its_reason(revision, mcp_url, tmp_path):
    checks = list(run_suite(mcp_url, revision, tmp_path))

    # Any answer at all passes the check of the wire's schema, so it shows nothing of a scenario.
    passed = [it for it in checks if it["status"] == "SUCCESS" and "wire-schema" not in it["id"]]
    assert set(KNOWN["must_run"][revision]) <= {it["scenario"] for it in passed}

    failed = {
        it["name"]: it.get("errorMessage")
        for it in checks
        if it["status"] not in ("SUCCESS", "INFO", "SKIPPED")
    }
    expected = {
        pattern: {name for name in failed if fnmatchcase(name, pattern)}
        for group in KNOWN["expected"]
        for pattern in group.get("both", []) + group.get(revision, [])
    }
    explained = set().union(*expected.values())
    assert {name: why for name, why in failed.items() if name not in explained} == {}
    assert [pattern for pattern, names in expected.items() if not names] == [], "no longer fails"
    print(f"{revision}: {len(passed)} checks pass, and {len(failed)} fail as expected")
