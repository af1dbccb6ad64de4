"""A served scenario."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from .encode import as_toml
from .parties import Assistant, Person
from .policy import Policy, StrPath
from .process import CountersignError, Process


@dataclass(frozen=True)
class Request:
    """One request to the application, such as `PATCH /orders/1`, and whose credential it had."""

    request: str
    person: str | None
    body: Any = None


class Gateway:
    """A real gateway, with the scenario's people and application."""

    def __init__(self, process: Process) -> None:
        greeting = process.answer()
        self.url: str = greeting["url"]
        self.mcp_url: str = greeting["mcp_url"]
        self.cards_url: str = greeting["cards_url"]
        self._process = process
        self._people: dict[str, dict[str, str]] = greeting["people"]
        self._received: dict[str, list[Request]] = {"requests": [], "writes": []}
        self._has_failed = False

    def assistant(self, name: str | None = None) -> Assistant:
        """The assistant of the person called `name`, or of the first."""
        return Assistant(self.url, self._tokens(name)["assistant_token"])

    def person(self, name: str | None = None) -> Person:
        return Person(self.url, self._tokens(name)["person_token"], self._settle)

    def requests(self) -> list[Request]:
        """All that the application has received since the scenario's own steps."""
        self._settle()
        return list(self._received["requests"])

    def writes(self) -> list[Request]:
        """The same, without the reads."""
        self._settle()
        return list(self._received["writes"])

    def swap(self, policy: Policy) -> None:
        """Replaces the policy of the same name, or adds it."""
        self.step(swap=policy.table())

    def step(self, *, person: str | None = None, **step: object) -> dict[str, Any]:
        """Takes a step with the keys of a `[[step]]` table, and `person` for its `as`.

        Returns what it gave. An expectation that does not hold is an `AssertionError`.
        """
        __tracebackhide__ = True
        answer = self._process.ask(step if person is None else {**step, "as": person})
        gave = answer.get("gave", {})
        for kind, received in self._received.items():
            received.extend(
                Request(it["request"], it.get("as"), it.get("body")) for it in gave.get(kind, [])
            )
        if not answer["passed"]:
            self._has_failed = True
            if "error" in answer:
                raise CountersignError(answer["error"])
            raise AssertionError(answer["text"])
        return dict(gave)

    def _settle(self) -> None:
        """Any step waits for running cards, and collects the requests made since the last."""
        self.step(wait="0s", name="since the last step")

    def _tokens(self, name: str | None) -> dict[str, str]:
        if name is None:
            return next(iter(self._people.values()))
        if name not in self._people:
            raise CountersignError(f"the scenario has no `{name}`, only {', '.join(self._people)}")
        return self._people[name]


class Serve(Protocol):
    """The type of the fixture `countersign`."""

    def __call__(
        self, scenario: StrPath, *, policies: Iterable[Policy] | None = None
    ) -> Gateway: ...


@contextmanager
def serve(scenario: StrPath, *, policies: Iterable[Policy] | None = None) -> Iterator[Gateway]:
    """Serves the scenario's file until the block ends. `policies` replace all of its own.

    A policy's fault, or a request that the scenario has no reply to, is an `AssertionError` at the
    next step or at the end.
    """
    path = Path(scenario).absolute()
    with ExitStack() as exits:
        if policies is not None:
            tables = as_toml([policy.table() for policy in policies])
            text = f"extends = {as_toml(str(path))}\npolicy = {tables}\n"
            path = Path(exits.enter_context(TemporaryDirectory())) / path.name
            path.write_text(text, encoding="utf-8")
        process = Process(path)
        exits.callback(process.stop)
        gateway = Gateway(process)
        yield gateway
        code, complaint = process.stop()
        # A failed step was raised when it was taken, and is the reason for an exit code of 1.
        if code != 0 and not (code == 1 and gateway._has_failed):
            raise AssertionError(f"countersign ended with exit code {code}:\n{complaint}")
