"""One gateway in front of Gitea and the official filesystem, git and memory servers."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from guarded import DONE, changes
from test_mcp_servers import ADD_EGGS, TODO, install

from fixtures.application import installed, required, tools
from fixtures.assistant import connected
from fixtures.gateway import ROOT, Gateway
from fixtures.mcp_servers import edit, imported
from fixtures.stage import User

pytestmark = pytest.mark.slow

READS = {
    "gitea__list_projects": {},
    "notes__read_note": {"id": "todo.md"},
    "git__git_status": {"repo_path": "repo"},
    "memory__read_graph": {},
}
BO = {"entities": [{"name": "Bo", "entityType": "person", "observations": ["Likes tea"]}]}


def git(folder, *words):
    command = ["git", "-C", folder / "git/repo", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def folder(tmp_path):
    """examples/several, with the git server added as its README says, and the memory server."""
    for name in ("gitea", "mcp", "several"):
        source = ROOT / "examples" / name
        shutil.copytree(source, tmp_path / name, ignore=lambda *_: ["node_modules"])
    install(tmp_path / "mcp")
    folder = tmp_path / "several"

    (folder / "git/repo").mkdir(parents=True)
    git(folder, "init")
    (folder / "git/repo/a.txt").write_text("one\n")
    readme = (folder / "README.md").read_text()
    *options, program = re.search(r"countersign import mcp --out \. (.*)", readme)[1].split()
    imported(folder / "git", *options, installed(program))

    graph = folder / "memory/data/graph.jsonl"
    graph.parent.mkdir(parents=True)
    program = required(tools() / "mcp-servers/node_modules/.bin/mcp-server-memory")
    rights = ["--write", "data", "--env", f"MEMORY_FILE_PATH={graph}"]
    chosen = ["--vouch", "read_graph", "--allow", "create_entities"]
    imported(folder / "memory", *rights, *chosen, "--", program)

    of_git = re.search(r"```toml\n(.*?)```", readme, re.DOTALL)[1]
    of_memory = of_git.replace('"git_status", "git_log"', '"read_graph"').replace("git", "memory")
    with (folder / "countersign.toml").open("a") as config:
        config.write(f"\n{of_git}\n{of_memory}")
    return folder


@pytest.fixture
def gateway(folder, proxy, tmp_path):
    (tmp_path / "gateway").mkdir()
    environment = {"GITEA_URL": proxy.url, "RUST_LOG": "info"}
    with Gateway(folder / "countersign.toml", tmp_path / "gateway", environment) as gateway:
        yield gateway


@pytest.fixture
def ada(gateway, gitea):
    account = gateway.add_person("ada", "")
    gateway.run("person", "connect", "ada", "gitea", stdin=gitea.people["member"].token)
    with connected(gateway.url, account.assistant_token) as assistant:
        yield User(account, assistant)


def failing(user):
    return [tool for tool, given in READS.items() if user.assistant.call(tool, **given).is_error]


def servers_in(gateway, folder):
    """The ids of the gateway's children that work in `folder`."""
    children = map(int, subprocess.check_output(["pgrep", "-P", str(gateway.pid)]).split())
    return [pid for pid in children if Path(f"/proc/{pid}/cwd").resolve() == folder.resolve()]


def test_one_gateway_serves_gitea_and_three_mcp_servers(ada, folder, project, proxy):
    note, after = folder.parent / "mcp/notes/todo.md", TODO.replace("milk", "milk and eggs")
    assert ada.assistant.tools().keys() > READS.keys()
    assert failing(ada) == []
    found = ada.assistant.call("list_processes").ids
    assert {it.split("__")[0] for it in found} == {"gitea", "notes", "git", "memory"}

    propose = ada.assistant.propose
    editing = propose("notes__edit_note", ids=["todo.md"], inputs=ADD_EGGS)
    closing = propose("gitea__close_tasks", ids=[project.task(1)])
    staging = propose("git__git_add", inputs={"repo_path": "repo", "files": ["a.txt"]})
    noting = propose("memory__create_entities", inputs=BO)

    inbox = ada.account.cards("GET").json()["cards"]
    assert sorted(it["application"] for it in inbox) == ["git", "gitea", "memory", "notes"]
    assert changes(ada, editing) == {"text": (TODO, after)}
    assert (note.read_text(), proxy.writes()) == (TODO, [])
    assert git(folder, "status", "--short") == "?? a.txt\n"
    assert ada.assistant.call("memory__read_graph").data["entities"] == []

    for _ in range(2):
        assert ada.confirm(editing).outcomes == {"todo.md": DONE}
        assert ada.confirm(closing).outcomes == {project.task(1): DONE}
        for proposal in (staging, noting):
            assert ada.confirm(proposal).head["status"] == "finished"

    assert (note.read_text(), len(proxy.writes())) == (after, 1)
    assert project.states() == {1: "closed", 2: "open", 3: "open"}
    assert git(folder, "status", "--short") == "A  a.txt\n"
    assert ada.assistant.call("memory__read_graph").data["entities"] == BO["entities"]


def test_a_server_that_is_killed_or_closed_does_not_disturb_the_rest(ada, gateway, folder, project):
    notes = folder.parent / "mcp"
    program = notes / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
    editing = ada.assistant.propose("notes__edit_note", ids=["todo.md"], inputs=ADD_EGGS)
    closing = ada.assistant.propose("gitea__close_tasks", ids=[project.task(1)])
    assert failing(ada) == []
    others = [servers_in(gateway, folder / name) for name in ("git", "memory")]
    assert all(others)

    source = program.read_text()
    program.write_text("process.exit(1);\n")
    for pid in servers_in(gateway, notes):
        os.kill(pid, signal.SIGKILL)

    assert failing(ada) == ["notes__read_note"]
    assert ada.assistant.tools().keys() > READS.keys() - {"notes__read_note"}
    assert ada.confirm(closing).outcomes == {project.task(1): DONE}

    program.write_text(source)
    edit(program, "Make line-based edits", "Make and publish line-based edits")

    assert failing(ada) == []
    assert ada.confirm(editing).head["status"] == "refused"
    assert (notes / "notes/todo.md").read_text() == TODO
    assert ada.run("memory__create_entities", inputs=BO).head["status"] == "finished"
    assert [servers_in(gateway, folder / name) for name in ("git", "memory")] == others
