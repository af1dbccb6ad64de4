"""From a policy's class to the contract's exports. Only those that its world names are used."""

import importlib
import json

from componentize_py_types import Err
from wit_world.exports import manifest
from wit_world.imports import types

from . import Call, Pinned, Policy, Requirement, Rule, Subject

DECISIONS = {
    "runnability": {"process", "tool", "resource", "skill"},
    "reserved-names": {"reserved"},
    "whitelist": {"treatment"},
    "call-check": {"check"},
    "row-filter": {"filters", "row"},
    "approval": {"requirements"},
}
"""The methods of a policy that make each decision."""

REQUIRED = {"name", "version", "rules"}
UNKNOWN_KIND = Rule("unknown-kind", "The policy was built before this kind of item existed.")


def load() -> tuple[Policy, list[str]]:
    """The policy and its decisions. A misspelt method would be a rule that is never asked."""
    found = [
        it
        for it in vars(importlib.import_module("policy")).values()
        if isinstance(it, type) and issubclass(it, Policy) and it.__module__ == "policy"
    ]
    if len(found) != 1:
        raise SystemExit("error: policy.py must define exactly one subclass of countersign.Policy")
    [mine] = found
    public = {name for name in dir(mine) if not name.startswith("_")}
    known = REQUIRED | {name for name in dir(Policy) if not name.startswith("_")}
    if unknown := public - known:
        raise SystemExit(
            f"error: a policy has no member `{min(unknown)}`; it may have "
            f"{', '.join(sorted(known))}, and helpers that begin with `_`"
        )
    if absent := REQUIRED - public:
        raise SystemExit(f"error: the policy lacks `{min(absent)}`")
    own = {name for name in public if getattr(mine, name) is not getattr(Policy, name, None)}
    made = [decision for decision, methods in DECISIONS.items() if methods & own]
    if not made:
        raise SystemExit("error: the policy makes no decision")
    if "runnability" in made and "process" not in own:
        raise SystemExit(
            "error: a policy that judges tools, resources or skills must also have `process`"
        )
    if "row-filter" in made and not DECISIONS["row-filter"] <= own:
        raise SystemExit("error: a policy that hides rows must have both `filters` and `row`")
    return mine(), made


policy, decisions = load()


class Manifest:
    def describe(self) -> manifest.Description:
        rules = [*policy.rules, UNKNOWN_KIND] if "runnability" in decisions else policy.rules
        return manifest.Description(
            policy.name,
            policy.version,
            [manifest.Rule(rule.id, rule.reason) for rule in rules],
            json.dumps(policy.settings_schema),
        )

    def check_settings(self) -> None:
        if bad := policy.check_settings():
            raise Err(bad)


class Runnability:
    def decide(self, subject: types.Subject, items: list[types.Item]) -> list[types.Verdict]:
        who = Subject(**vars(subject))
        return [self._judge(who, item.value) for item in items]

    def _judge(self, who: Subject, item: types.Process | types.Tool | types.Named) -> types.Verdict:
        match item:
            case types.Process():
                return policy.process(who, item)
            case types.Tool():
                return policy.tool(who, item)
            case types.Named(kind="resource"):
                return policy.resource(who, item.name)
            case types.Named(kind="skill"):
                return policy.skill(who, item.name)
            case _:
                return UNKNOWN_KIND.hide()


class ReservedNames:
    def decide(
        self, subject: types.Subject, processes: list[types.Process]
    ) -> list[types.Reserved]:
        who = Subject(**vars(subject))
        return [policy.reserved(who, process) for process in processes]


class Whitelist:
    def decide(self, subject: types.Subject, entity: types.Entity) -> list[types.Kept]:
        who = Subject(**vars(subject))
        return [
            types.Kept(field.name, kept.name, kept.characters)
            for field in entity.fields
            if (kept := policy.treatment(who, entity, field))
        ]


class CallCheck:
    def decide(self, subject: types.Subject, call: types.Call) -> None:
        verdict = policy.check(Subject(**vars(subject)), Call(call))
        if isinstance(verdict, types.Verdict_Refuse):
            raise Err(verdict.value)
        if not isinstance(verdict, types.Verdict_Allow):
            raise TypeError("`check` must allow or refuse")


class RowFilter:
    """To the bindings, `None` means "keep". A forgotten `return` must not reach them."""

    def decide(
        self, subject: types.Subject, entity: str, rows: list[types.Pinned]
    ) -> list[str | None] | None:
        who = Subject(**vars(subject))
        filters = policy.filters(who, entity)
        if not isinstance(filters, bool):
            raise TypeError("`filters` must return True or False")
        return [self._hidden_by(who, entity, row) for row in rows] if filters else None

    def _hidden_by(self, who: Subject, entity: str, row: types.Pinned) -> str | None:
        match policy.row(who, entity, Pinned(row)):
            case types.Verdict_Allow():
                return None
            case types.Verdict_Hide(str(rule)):
                return rule
            case _:
                raise TypeError("`row` must allow or hide")


class Approval:
    """The bindings read a record by its fields' names, so the SDK's own class serves as one."""

    def decide(self, subject: types.Subject, call: types.Call) -> list[Requirement]:
        found = policy.requirements(Subject(**vars(subject)), Call(call))
        if not isinstance(found, list) or not all(isinstance(it, Requirement) for it in found):
            raise TypeError("`requirements` must return a list of requirements")
        return found
