"""A scenario that `countersign policy test --serve` keeps open, by the standard library alone."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

BINARY = os.environ.get("COUNTERSIGN_BINARY", "countersign")

# The gateway is on loopback, whatever proxy the environment names.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Served:
    """A gateway with the scenario's policies, people and application."""

    def __init__(self, steps: IO[str], answers: IO[str]) -> None:
        self._steps, self._answers = steps, answers
        self.has_failed = False
        greeting = self._answer()
        self.url: str = greeting["url"]
        self.mcp_url: str = greeting["mcp_url"]
        self.people: dict[str, dict[str, str]] = greeting["people"]

    def step(self, **step: object) -> Any:
        """Takes a step, with the keys of a `[[step]]` table, and returns what it gave."""
        print(json.dumps(step), file=self._steps, flush=True)
        answer = self._answer()
        if not answer["passed"]:
            self.has_failed = True
            raise AssertionError(answer.get("error") or answer["text"])
        return answer["gave"]

    def call(self, person: str, tool: str, **arguments: object) -> Any:
        """Calls a tool over REST, as the assistant under test would, and returns its result."""
        request = urllib.request.Request(
            f"{self.url}/v1/tools/{tool}",
            data=json.dumps(arguments).encode(),
            headers={
                "Authorization": f"Bearer {self.people[person]['assistant_token']}",
                "Content-Type": "application/json",
            },
        )
        with HTTP.open(request, timeout=30) as reply:
            return json.load(reply)

    def _answer(self) -> Any:
        line = self._answers.readline()
        if not line:
            raise RuntimeError("countersign has ended; its reason is on stderr")
        return json.loads(line)


@contextmanager
def serve(scenario: Path, cache: Path) -> Iterator[Served]:
    """Opens `scenario`. Leaving the block closes stdin, and that ends the process."""
    command = [BINARY, "policy", "test", "--serve", str(scenario), "--cache", str(cache)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        assert process.stdin
        assert process.stdout
        served = Served(process.stdin, process.stdout)
        yield served
        process.stdin.close()
        if process.wait() != 0 and not served.has_failed:
            raise AssertionError("something failed after the last step; the reason is on stderr")
