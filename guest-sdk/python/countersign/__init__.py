"""Write a Countersign policy as plain Python: `policy.py` has one subclass of `Policy`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Final

from wit_world.exports.manifest import BadSetting
from wit_world.imports import facts, types
from wit_world.imports.facts import Moment
from wit_world.imports.types import Entity, Field, Process, Reserved, Tool, Verdict

from .values import Call, Change, Pinned, RelatedRecord, Setting

__all__ = [
    "ALLOW",
    "BadSetting",
    "Call",
    "Change",
    "Entity",
    "Field",
    "Moment",
    "Pinned",
    "Policy",
    "Process",
    "RelatedRecord",
    "Requirement",
    "Reserved",
    "Rule",
    "Setting",
    "Subject",
    "Tool",
    "Treatment",
    "Verdict",
    "application",
    "settings",
    "time",
]

ALLOW: Final[Verdict] = types.Verdict_Allow()
"""No objection. Another policy may still have one. Returning nothing is a fault."""

settings: Final = Setting("")
"""The root of the policy's settings."""


def time(zone: str) -> Moment | None:
    """The call's minute in a `zone` such as `UTC` or `Europe/Berlin`. Monday is `weekday` 1.

    `None` for an unknown zone. In `check_settings`, it is the start of 1970.
    """
    return facts.time(zone)


def application() -> str | None:
    """The name of the application, as in `[applications.NAME]`.

    `None` for a single `[application]`, for the gateway's own tools and in `check_settings`.
    """
    return facts.application()


@dataclass(frozen=True)
class Requirement:
    """What a card needs. `Rule.require_role` and `Rule.require_passkey` make one."""

    rule: str
    role: str | None
    passkey: bool


@dataclass(frozen=True)
class Rule:
    """One reason for hiding or refusing."""

    id: str
    """Up to 64 ASCII letters, digits, `-`, `_` and `.`."""
    reason: str
    """One line that holds for every verdict of this rule."""

    def hide(self) -> Verdict:
        """Answers as if the item or row did not exist. A call cannot be hidden."""
        return types.Verdict_Hide(self.id)

    def refuse(self, message: str) -> Verdict:
        """`message` says what is wrong and what to do instead."""
        return types.Verdict_Refuse(types.Refusal(self.id, message))

    def require_role(self, role: str) -> Requirement:
        """Another person who has `role` must approve."""
        return Requirement(self.id, role, passkey=False)

    def require_passkey(self) -> Requirement:
        """Everyone who confirms or approves must use a passkey."""
        return Requirement(self.id, None, passkey=True)


@dataclass(frozen=True)
class Treatment:
    """How much of a field is shown: `show`, `cut`, `last`, `email` or `set`."""

    name: str
    characters: int = 0
    """How many `cut` and `last` leave."""


class Subject(types.Subject):
    """Who is asking."""

    def has_role(self, role: str) -> bool:
        return facts.has_role(role)

    def has_permission(self, permission: str) -> bool:
        return facts.has_permission(permission)

    def attribute(self, name: str) -> str | None:
        return facts.attribute(name)


class Policy:
    """Override the methods on which you have an opinion. Only their decisions are exported."""

    name: ClassVar[str]
    version: ClassVar[str]
    rules: ClassVar[Sequence[Rule]]
    """Every rule that it may name. Naming another is a fault, which refuses the call."""
    settings_schema: ClassVar[Mapping[str, object]] = {"type": "object", "properties": {}}

    def check_settings(self) -> BadSetting | None:
        """Checks what the schema cannot. Runs once, at load."""
        return None

    def process(self, subject: Subject, process: Process) -> Verdict:
        """Whether the assistant may propose `process`. Needed beside any of the next three."""
        raise NotImplementedError

    def tool(self, subject: Subject, tool: Tool) -> Verdict:
        return ALLOW

    def resource(self, subject: Subject, name: str) -> Verdict:
        return ALLOW

    def skill(self, subject: Subject, name: str) -> Verdict:
        return ALLOW

    def reserved(self, subject: Subject, process: Process) -> Reserved:
        """The names and patterns that cannot be inputs of `process`."""
        raise NotImplementedError

    def treatment(self, subject: Subject, entity: Entity, field: Field) -> Treatment | None:
        """How much of `field` is shown. `None` drops it."""
        raise NotImplementedError

    def check(self, subject: Subject, call: Call) -> Verdict:
        """Whether one call may go ahead. Asked for read tools as well as for processes."""
        raise NotImplementedError

    def filters(self, subject: Subject, entity: str) -> bool:
        """Whether it hides any row of `entity` from `subject`. Needed beside `row`.

        If not, it is not asked about them, and the application may count them.
        """
        raise NotImplementedError

    def row(self, subject: Subject, entity: str, row: Pinned) -> Verdict:
        """Allows or hides `row`. A hidden row is answered as if it were missing."""
        raise NotImplementedError

    def requirements(self, subject: Subject, call: Call) -> list[Requirement]:
        """What a card with this change needs besides its person's confirmation."""
        raise NotImplementedError
