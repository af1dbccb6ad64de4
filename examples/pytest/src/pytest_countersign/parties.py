"""A person and their assistant, each over REST with their own token."""

import json
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from .encode import as_json
from .process import ANSWER_SECONDS, CountersignError

# The gateway is on loopback, whatever proxy the environment names.
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# A card or a question, in its REST form.
Item = dict[str, Any]


@dataclass(frozen=True)
class ToolResult:
    """What a model would be given: the gateway's own first line, and the envelope's `data`."""

    text: str
    is_error: bool
    head: dict[str, Any]
    data: Any

    @property
    def status(self) -> str:
        return str(self.head["status"])


@dataclass(frozen=True)
class _Party:
    url: str
    token: str = field(repr=False)

    def _send(self, *path: str, body: Mapping[str, object] | None = None) -> Any:
        route = "/v1/" + "/".join(quote(part, safe="") for part in path)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else as_json(body).encode()
        request = urllib.request.Request(self.url + route, data, headers)
        try:
            with _HTTP.open(request, timeout=ANSWER_SECONDS) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            with error:
                said = error.read().decode(errors="replace")
            raise CountersignError(f"{route} answered {error.code}: {said}") from None


class Assistant(_Party):
    """Stands in for a model. To test your own, give it `token` and the gateway's `mcp_url`."""

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self._send("tools")["tools"]]

    def call(self, tool: str, /, **arguments: object) -> ToolResult:
        result = self._send("tools", tool, body=arguments)
        text = result["content"][0]["text"]
        head, *envelope = text.split("\n")
        data = json.loads(envelope[1]) if envelope else None
        return ToolResult(text, result["isError"], json.loads(head), data)


@dataclass(frozen=True)
class Person(_Party):
    """Answers cards and questions. A method takes one or its id, or the only pending one."""

    _settle: Callable[[], object] = field(repr=False)

    def cards(self) -> list[Item]:
        """Their own pending cards, and then those that wait for their approval."""
        return list(self._send("cards")["cards"])

    def card(self, card: Item | str | None = None) -> Item:
        return dict(self._send("cards", _id_of(card, self.cards, "cards")))

    def confirm(
        self, card: Item | str | None = None, *, leave_out: Sequence[Mapping[str, object]] = ()
    ) -> Item:
        """Returns the card once it has run, or waits for an approver.

        Each of `leave_out` names a `change`, counted from 1, and optionally one record's `id`.
        """
        return self._agree(card, "confirm", leave_out=list(leave_out))

    def approve(self, card: Item | str | None = None) -> Item:
        """Approves another person's card. Returns it once it has run, or waits for another role."""
        return self._agree(card, "approve")

    def reject(self, card: Item | str | None = None) -> Item:
        return dict(self._send("cards", _id_of(card, self.cards, "cards"), "reject", body={}))

    def questions(self) -> list[Item]:
        """The pending questions."""
        return list(self._send("questions")["questions"])

    def answer(self, answer: str, question: Item | str | None = None) -> Item:
        asked = _id_of(question, self.questions, "questions")
        return dict(self._send("questions", asked, "answer", body={"answer": answer}))

    def decline(self, question: Item | str | None = None) -> Item:
        asked = _id_of(question, self.questions, "questions")
        return dict(self._send("questions", asked, "decline", body={}))

    def _agree(self, card: Item | str | None, verb: str, **choices: object) -> Item:
        shown = card if isinstance(card, dict) else self.card(card)
        self._send("cards", shown["id"], verb, body={"digest": shown["digest"], **choices})
        self._settle()
        return self.card(shown)


def _id_of(item: Item | str | None, pending: Callable[[], list[Item]], kind: str) -> str:
    if item is None:
        found = pending()
        if len(found) != 1:
            raise CountersignError(f"{len(found)} {kind} are pending, and not exactly one")
        item = found[0]
    return item if isinstance(item, str) else str(item["id"])
