"""The official filesystem, git and memory servers, each as the child of a gateway of its own."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from guarded import DONE, changes, shown

from fixtures.application import installed, required, tools
from fixtures.gateway import ROOT, binary
from fixtures.mcp_servers import edit, guarded, imported

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/mcp"
TODO = "Buy milk.\nCall the plumber on Monday.\n"
# Made twice, this edit would show twice.
ADD_EGGS = {"edits": [{"oldText": "Buy milk", "newText": "Buy milk and eggs"}]}


def install(folder):
    """Does what `npm install` would."""
    packages = required(tools() / "mcp-servers/node_modules")
    shutil.copytree(packages, folder / "node_modules", symlinks=True)


@pytest.fixture
def example(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "mcp", ignore=lambda *_: ["node_modules"])
    install(folder)
    return folder


def test_the_readmes_five_commands_give_a_guarded_server(tmp_path):
    block = re.search(r"```sh\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)[1]
    npm, *drafting, add, serve = block.splitlines()
    assert (len(drafting), add, serve) == (2, "countersign person add ada", "countersign serve")
    assert npm.split()[-1] in (tools() / "mcp-servers/pins").read_text().split()
    install(tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/countersign").symlink_to(Path(binary()).resolve())
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", "\n".join(drafting)], cwd=tmp_path, env={"PATH": path}, check=True
    )

    with guarded(tmp_path) as (gateway, ada):
        assert gateway.run("check")["findings"] == []
        assert ada.assistant.call("list_processes").ids == ["edit_file", "write_file"]
        assert {"read_text_file", "list_directory"} < ada.assistant.tools().keys()
        assert "directory_tree" not in ada.assistant.tools()
        proposal = ada.assistant.propose("write_file", inputs={"path": "a.md", "content": "Hello"})
        assert not (tmp_path / "notes/a.md").exists()

        assert "Successfully wrote" in ada.confirm(proposal).text
        assert (tmp_path / "notes/a.md").read_text() == "Hello"
        assert ada.assistant.call("read_text_file", path="a.md").data["text"] == "Hello"
        # The server would ignore this misspelling, and really edit.
        edits = [{"oldText": "Hello", "newText": "Bye"}]
        inputs = {"path": "a.md", "edits": edits, "dry_run": True}
        assert ada.assistant.call("run_process", process="edit_file", inputs=inputs).is_error
        assert "Use this tool when" not in "".join(ada.assistant.transcript)


def test_an_edit_to_a_file_waits_for_its_card_happens_once_and_is_verified(example):
    note, after = example / "notes/todo.md", TODO.replace("milk", "milk and eggs")
    with guarded(example) as (_, ada):
        assert ada.assistant.call("list_notes").data["text"] == "[FILE] todo.md"
        assert ada.assistant.call("read_note", id="todo.md").data["text"] == TODO
        proposal = ada.assistant.propose("edit_note", ids=["todo.md"], inputs=ADD_EGGS)
        assert changes(ada, proposal) == {"text": (TODO, after)}
        assert note.read_text() == TODO

        assert ada.confirm(proposal).outcomes == {"todo.md": DONE}
        assert ada.confirm(proposal).outcomes == {"todo.md": DONE}
        assert note.read_text() == after

        replaced = ada.run("replace_note", ids=["todo.md"], inputs={"content": "Rest.\n"})
        assert (replaced.outcomes, note.read_text()) == ({"todo.md": DONE}, "Rest.\n")


def test_a_note_that_is_missing_elsewhere_or_changed_meanwhile_is_left_alone(example):
    note = example / "notes/todo.md"
    with guarded(example) as (_, ada):
        assert ada.assistant.call("read_note", id="none.md").code == "not_found"
        outside = ada.assistant.call("read_note", id="../README.md")
        assert outside.is_error
        assert "five commands" not in outside.text
        proposal = ada.assistant.propose("edit_note", ids=["todo.md"], inputs=ADD_EGGS)
        note.write_text("Buy milk. No eggs!\n")

        assert ada.confirm(proposal).head["status"] == "refused"
        assert note.read_text() == "Buy milk. No eggs!\n"


def test_a_tool_whose_description_changes_is_closed_with_its_pending_card(example):
    program = example / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
    with guarded(example) as (gateway, ada):
        proposal = ada.assistant.propose("edit_note", ids=["todo.md"], inputs=ADD_EGGS)
        gateway.stop()
        edit(program, "Make line-based edits", "Make and publish line-based edits")
        gateway.start()

        assert ada.confirm(proposal).head["status"] == "refused"
        again = ada.assistant.call(
            "run_process", process="edit_note", ids=["todo.md"], inputs=ADD_EGGS
        )
        assert again.code == "not_runnable"
        assert ada.assistant.call("read_note", id="todo.md").data["text"] == TODO
        assert "publish" not in "".join(ada.assistant.transcript)

    command = [binary(), "check", "--json", "--state", "gateway/state"]
    checked = subprocess.run(command, cwd=example, capture_output=True, text=True, timeout=120)
    [finding] = json.loads(checked.stdout)["findings"]
    assert (checked.returncode, finding["subject"]) == (1, "pins.edit_file")
    assert "Make and publish" in finding["message"]


def test_git_commits_only_after_a_card_and_only_in_the_folder_that_it_was_given(tmp_path):
    def git(repository, *words):
        command = ["git", "-C", tmp_path / repository, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    for repository in ("repo", "other"):
        (tmp_path / repository).mkdir()
        git(repository, "init")
        git(repository, "config", "user.name", "Ada")
        git(repository, "config", "user.email", "ada@example.org")
        git(repository, "commit", "--allow-empty", "--message", f"Begin {repository}")
    (tmp_path / "repo/a.txt").write_text("one\n")
    chosen = ["--vouch", "git_status,git_log", "--allow", "git_add,git_commit"]
    drafted = imported(tmp_path, "--write", "repo", *chosen, "--", installed("mcp-server-git"))
    assert [it["name"] for it in drafted.values()] == list(drafted)
    assert len(drafted) == 12

    with guarded(tmp_path) as (_, ada):
        assert "a.txt" in ada.assistant.call("git_status", repo_path="repo").data["text"]
        ada.run("git_add", inputs={"repo_path": "repo", "files": ["a.txt"]})
        proposal = ada.assistant.propose(
            "git_commit", inputs={"repo_path": "repo", "message": "Add a"}
        )
        assert git("repo", "log", "--format=%s") == "Begin repo\n"

        status = ada.confirm(proposal)
        assert git("repo", "log", "--format=%s") == "Add a\nBegin repo\n"
        assert git("repo", "rev-parse", "HEAD").strip() in status.text
        assert "Add a" in ada.assistant.call("git_log", repo_path="repo", max_count=1).text
        # The server has no limit of its own here, so this is the confinement.
        elsewhere = ada.assistant.call("git_log", repo_path="other")
        assert elsewhere.is_error
        assert "Begin other" not in elsewhere.text


def test_memory_shows_only_whitelisted_fields_and_forgets_only_after_a_card(tmp_path):
    program = required(tools() / "mcp-servers/node_modules/.bin/mcp-server-memory")
    graph = tmp_path / "data/graph.jsonl"
    graph.parent.mkdir()
    rights = ["--write", "data", "--env", f"MEMORY_FILE_PATH={graph}"]
    chosen = [
        "--vouch",
        "read_graph",
        "--allow",
        "create_entities,create_relations,delete_entities",
    ]
    drafted = imported(tmp_path, *rights, *chosen, "--", program)
    assert [it["name"] for it in drafted.values()] == list(drafted)
    assert len(drafted) == 9
    edit(tmp_path / "standard.toml", 'read_graph.relations = "show"\n', "")
    people = [
        {"name": name, "entityType": "person", "observations": ["Likes tea"]}
        for name in ("Bo", "Cy")
    ]

    with guarded(tmp_path) as (_, ada):
        created = ada.run("create_entities", inputs={"entities": people})
        assert "Likes tea" in created.text
        relation = {"from": "Bo", "to": "Cy", "relationType": "owes money to"}
        ada.run("create_relations", inputs={"relations": [relation]})
        read = ada.assistant.call("read_graph")
        assert read.data["entities"] == people
        assert "owes money" in graph.read_text()
        assert "owes money" not in read.text

        proposal = ada.assistant.propose("delete_entities", inputs={"entityNames": ["Bo"]})
        assert "Bo" in json.dumps(shown(ada, proposal)["inputs"])
        ada.account.cards("POST", f"/{proposal.head['card']}/reject").raise_for_status()
        assert ada.assistant.call("read_graph").data["entities"] == people
        ada.run("delete_entities", inputs={"entityNames": ["Bo"]})
        assert ada.assistant.call("read_graph").data["entities"] == people[1:]
