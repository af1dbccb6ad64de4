"""The `countersign policy test --serve` process."""

import json
import os
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from .encode import as_json

# The first answer waits for the policies to compile, which takes a minute for a large one.
ANSWER_SECONDS = 300
STOP_SECONDS = 30


class CountersignError(RuntimeError):
    """The gateway did not start or answer, or refused a request of the test's."""


class Process:
    """Takes one line of JSON, and answers with one.

    The server stops when its stdin closes, so it also ends if this process is killed.
    """

    def __init__(self, scenario: Path) -> None:
        binary = os.environ.get("COUNTERSIGN_BINARY") or "countersign"
        command = [binary, "policy", "test", "--serve", str(scenario)]
        # Unlike a pipe, a file cannot fill up and block the server. `stop` closes it.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        try:
            self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log)
        except OSError as error:
            self._log.close()
            raise CountersignError(
                f"cannot run {binary}: {error}. Put it on PATH, or set COUNTERSIGN_BINARY"
            ) from error
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._complaint = ""
        threading.Thread(target=self._read, args=[self._child.stdout], daemon=True).start()

    def ask(self, question: object) -> Any:
        line = as_json(question).encode() + b"\n"
        assert self._child.stdin
        if self._child.stdin.closed:
            raise CountersignError("the gateway has been stopped")
        # If it has ended, `answer` says why.
        with suppress(BrokenPipeError):
            self._child.stdin.write(line)
            self._child.stdin.flush()
        return self.answer()

    def answer(self) -> Any:
        try:
            line = self._lines.get(timeout=ANSWER_SECONDS)
        except Empty:
            self.stop()
            raise CountersignError(f"countersign gave no answer in {ANSWER_SECONDS} s") from None
        if not line:
            code, complaint = self.stop()
            raise CountersignError(f"countersign ended with exit code {code}:\n{complaint}")
        return json.loads(line)

    def stop(self) -> tuple[int, str]:
        """Ends the process, by force if need be. Returns its exit code and its stderr."""
        assert self._child.stdin
        try:
            with suppress(BrokenPipeError):
                self._child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(STOP_SECONDS)
        finally:
            self._child.kill()
            self._child.wait()
        if not self._log.closed:
            with self._log:
                self._log.seek(0)
                self._complaint = self._log.read().decode(errors="replace")
        return self._child.returncode, self._complaint

    def _read(self, stdout: IO[bytes]) -> None:
        with stdout:
            for line in stdout:
                self._lines.put(line)
        self._lines.put(b"")
