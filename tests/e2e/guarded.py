"""What the tests of examples/airflow, examples/prefect and examples/redmine share."""

import json
import os
import re
import subprocess
import tomllib
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fixtures.assistant import connected
from fixtures.gateway import ROOT, Gateway, binary
from fixtures.proxy import Proxy, recording
from fixtures.stage import User

DONE = ("accepted", "verified")
WORDING = {"label", "plural", "description", "sentence"}


@dataclass(frozen=True)
class Example:
    gateway: Gateway
    wire: Proxy
    people: dict[str, User]


@contextmanager
def served(name, url, tokens, folder, **environment):
    """Serves an example as it is shipped, to the people of `tokens`, through a recording proxy."""
    with ExitStack() as exits:
        wire = exits.enter_context(recording(url))
        environment[f"{name.upper()}_URL"] = wire.url
        config = ROOT / "examples" / name / "countersign.toml"
        gateway = exits.enter_context(Gateway(config, folder, environment))
        people = {}
        for person, token in tokens.items():
            account = gateway.add_person(person, token)
            session = connected(gateway.url, account.assistant_token)
            people[person] = User(account, exits.enter_context(session))
        yield Example(gateway, wire, people)


def every_row(user, tool, **arguments):
    """Follows a list's cursors to its end."""
    page = user.assistant.call(tool, **arguments).data
    rows = page["rows"]
    while page["more"]:
        page = user.assistant.call("read_more", cursor=page["cursor"]).data
        rows += page["rows"]
    return rows


def shown(user, proposal):
    return user.account.card(proposal.head["card"])["shown"]


def changes(user, proposal):
    """Each field's value before and after, on a card of one record."""
    [record] = shown(user, proposal)["records"]
    return {it["field"]: (it["before"], it["after"]) for it in record["changes"]}


def refusing_rule(user, process, **arguments):
    result = user.assistant.call("run_process", process=process, **arguments)
    assert result.code == "policy_refused", result.text
    return result.data["rule"]


def assert_check_passes(example, person, *options):
    report = example.gateway.run("check", "--person", person, *options)
    assert (report["findings"], report["untried"]) == ([], [])
    assert report["tried"]


def assert_starts_from_import(name, document, folder):
    """Following the README on the application's `document` gives the committed connector."""
    example = ROOT / "examples" / name
    steps = (example / "README.md").read_text().partition("## From the draft")[2]
    steps = steps.partition("\n## ")[0]
    committed = tomllib.loads((example / "connector.toml").read_text())
    (folder / f"{name}.json").write_text(json.dumps(document))

    draft = _drafted(name, steps, folder)
    theirs = _take_wording(draft)
    assert not theirs & _take_wording(committed)
    _cut_down(draft, committed)
    _edit(draft, steps)

    assert draft == committed


def _drafted(name, steps, folder):
    # Not every machine has curl.
    commands = re.sub(r"^curl .*", "", re.search(r"```sh\n(.*?)```", steps, re.DOTALL)[1])
    (folder / "bin").mkdir()
    (folder / "bin/countersign").symlink_to(Path(binary()).resolve())
    path = f"{folder / 'bin'}:{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", commands], cwd=folder, env={"PATH": path}, check=True)
    return tomllib.loads((folder / name / "connector.toml").read_text())


def _take_wording(connector):
    """Removes and returns labels and descriptions. An input that is a type name becomes a table."""
    tables = [*connector["entities"].values(), *connector["processes"].values()]
    for process in connector["processes"].values():
        inputs = process.get("inputs", {})
        for name, it in inputs.items():
            inputs[name] = {"type": "text"} | ({"type": it} if isinstance(it, str) else it)
        tables += inputs.values()
    for process in connector["processes"].values():
        process.pop("context", None)
    return {table.pop(key) for table in tables for key in WORDING & table.keys()}


def _cut_down(draft, committed):
    """Deletes the named parts that `committed` lacks, and their mentions, but no other setting."""
    for part in ("entities", "tools", "processes"):
        _keep_named(draft, committed, part)
    for name, entity in draft["entities"].items():
        _keep_named(entity, committed["entities"][name], "fields")
        gone = _keep_named(entity, committed["entities"][name], "filters")
        for route in entity.get("list", []):
            sorts = route.get("sort", {}).items()
            _put(route, "sort", {by: it for by, it in sorts if by.lstrip("-") in entity["fields"]})
            _stop_sending(route, gone)
    for name, process in draft["processes"].items():
        kept = committed["processes"][name]
        _stop_sending(process, _keep_named(process, kept, "inputs"))
        for key, it in process.get("inputs", {}).items():
            _keep_named(it, kept["inputs"][key], "members")
        fields = draft["entities"][process["entity"]]["fields"]
        _put(process, "watched", [it for it in process.get("watched", []) if it in fields])


def _keep_named(table, model, part):
    """Returns the names that it deleted from `table[part]`."""
    entries = table.get(part, {})
    gone = entries.keys() - model.get(part, {}).keys()
    _put(table, part, {name: it for name, it in entries.items() if name not in gone})
    return gone


def _stop_sending(route, names):
    variables = [f"{{{name}}}" for name in names]

    def without(value):
        if isinstance(value, dict):
            return {key: rest for key, it in value.items() if (rest := without(it)) != {}}
        return {} if value in variables or value in [[it] for it in variables] else value

    for part in ("query", "body"):
        _put(route, part, without(route.get(part, {})))


def _put(table, key, value):
    if value:
        table[key] = value
    else:
        table.pop(key, None)


def _edit(draft, steps):
    for header, cell in re.findall(r"^\| `\[+(.+?)\]+` \| (.+?) \|", steps, re.MULTILINE):
        for line in re.findall(r"`(.+?)`", cell):
            dotted, _, text = line.partition(" = ")
            *path, key = f"{header}.{dotted}".split(".")
            table = draft
            for step in path:
                table = table.setdefault(step, {})
                if isinstance(table, list):
                    [table] = table
            value = tomllib.loads(f"value = {text}")["value"]
            if path[-1] == "inputs":
                value = {"type": "text"} | value
            assert table.get(key) != value, f"the draft already has {line}"
            table[key] = value
