"""A scripted MCP server, over stdio or loopback HTTP. `mock.rs` drives it.

Usage: mock.py FOLDER [http]. Before each request it reads FOLDER/script.json, and it appends each
message that it gets to FOLDER/received.jsonl. The script's members are all optional:

    era        "old", "new", or "fragile" for an old server that discovery crashes
    tools      the definitions
    page       how many of them a page has
    replies    for each tool a step, or a list of steps whose last is repeated
    status     an HTTP status with which to answer everything
    session    the id that an old HTTP server gives and accepts
    stubborn   whether to keep running after the end of input

A step is {"result": RESULT}, {"error": ERROR}, {"status": HTTP_STATUS}, {"raw": TEXT} with ID for
the request's id, or {"do": ACTION}: see `act`. It may also have "before", messages to send first,
and "then", members that replace the script's. A tool with no step answers with its arguments.
"""

import fcntl
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Send = Callable[[str], None]

FOLDER = Path(sys.argv[1])


def script() -> Json:
    loaded: Json = json.loads((FOLDER / "script.json").read_bytes())
    return loaded


def receive(message: Json, credential: str | None) -> Json:
    """Records a message, and returns the step that answers it."""
    with (FOLDER / "received.jsonl").open("a+") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.write(json.dumps({**message, "credential": credential, "pid": os.getpid()}) + "\n")
        log.seek(0)
        step = choose(message, script(), log.readlines)
        if "then" in step:
            (FOLDER / "next.json").write_text(json.dumps(script() | step["then"]))
            (FOLDER / "next.json").replace(FOLDER / "script.json")
    return step


def choose(message: Json, plan: Json, received: Callable[[], list[str]]) -> Json:
    params, era = message.get("params", {}), plan.get("era", "old")
    capabilities = {"tools": {"listChanged": True}}
    uncached = {"ttlMs": 0, "cacheScope": "private"}
    if "status" in plan:
        return {"status": plan["status"]}
    match message.get("method"), era:
        case "server/discover", "fragile":
            return {"do": "exit"}
        case "server/discover", "new":
            versions = {"supportedVersions": ["2026-07-28"]}
            return {"result": versions | {"capabilities": capabilities} | uncached}
        case "initialize", "old" | "fragile":
            info = {"serverInfo": {"name": "mock", "version": "1"}, "capabilities": capabilities}
            return {"result": info | {"protocolVersion": "2025-11-25"}}
        case "tools/list", _:
            tools, start = plan.get("tools", []), int(params.get("cursor", 0))
            end = start + plan.get("page", len(tools))
            page: Json = {"tools": tools[start:end]}
            if end < len(tools):
                page["nextCursor"] = str(end)
            # It invites the client to cache the list.
            return {"result": page | (uncached | {"ttlMs": 600_000} if era == "new" else {})}
        case "tools/call", _:
            echo = {"result": {"content": [], "structuredContent": params.get("arguments", {})}}
            steps = plan.get("replies", {}).get(params["name"], echo)
            steps = steps if isinstance(steps, list) else [steps]
            names = [json.loads(line).get("params", {}).get("name") for line in received()]
            step: Json = steps[min(names.count(params["name"]), len(steps)) - 1]
            return step
    return {"error": {"code": -32601, "message": "Method not found"}}


def answer(message: Json, step: Json, send: Send) -> None:
    for first in step.get("before", []):
        send(first if isinstance(first, str) else json.dumps({"jsonrpc": "2.0"} | first) + "\n")
    if "raw" in step:
        return send(step["raw"].replace("ID", json.dumps(message["id"])) + "\n")
    if "do" in step:
        found = act(step["do"], message.get("params", {}).get("arguments", {}), send)
        step = {"result": {"content": [], "structuredContent": found}}
    reply = {key: step[key] for key in ("result", "error") if key in step}
    if "result" in reply and script().get("era") == "new":
        reply["result"] = {"resultType": "complete"} | reply["result"]
    return send(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply) + "\n")


def act(action: str, arguments: Json, send: Send) -> Json:
    match action:
        case "hang":
            threading.Event().wait()
        case "wait":
            while not (FOLDER / "go").exists():
                time.sleep(0.005)
        case "exit":
            os._exit(1)
        case "garbage":
            send('{"jsonrpc": "2.0", "id": [\n')
            threading.Event().wait()
        case "flood":
            while True:
                send(arguments.get("text", "x") * 4096)
        case "shout":
            sys.stderr.write("noise\n" * 100_000)
        case "environment":
            return dict(os.environ)
        case "detach":
            if (pid := os.fork()) == 0:
                time.sleep(120)
                os._exit(0)
            return {"pid": pid}
        case "try":
            try:
                attempt(arguments["to"], arguments["on"])
            except OSError as error:
                return {"outcome": type(error).__name__}
            return {"outcome": "done"}
    return {}


def attempt(verb: str, target: Any) -> None:
    import mmap
    import resource
    import socket

    match verb:
        case "read":
            os.close(os.open(target, os.O_RDONLY))
        case "write":
            os.close(os.open(Path(target).expanduser(), os.O_WRONLY | os.O_CREAT))
        case "truncate":
            os.truncate(target, 0)
        case "chmod":
            Path(target[0]).chmod(target[1])
        case "fchmod":
            with Path(target[0]).open() as file:
                os.fchmod(file.fileno(), target[1])
        case "allocate":
            mmap.mmap(-1, target, flags=mmap.MAP_PRIVATE).close()
        case "use-descriptor":
            os.fstat(target)
        case "read-limits":
            resource.prlimit(target, resource.RLIMIT_NOFILE)
        case "connect":
            socket.create_connection(("127.0.0.1", target)).close()
        case "connect-unix":
            socket.socket(socket.AF_UNIX).connect(target)
        case "leave-group":
            if (pid := os.fork()) == 0:
                group = os.getpgrp()
                os.setsid()
                os.setpgid(0, 0)
                os._exit(os.getpgrp() == group)
            if os.waitpid(pid, 0)[1]:
                raise PermissionError
        case _:
            raise ValueError(verb)


def serve_stdio() -> None:
    def send(text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()

    for line in sys.stdin:
        message = json.loads(line)
        step = receive(message, os.environ.get("MOCK_TOKEN"))
        if "method" in message and "id" in message:
            threading.Thread(target=answer, args=(message, step, send), daemon=True).start()
    if script().get("stubborn"):
        time.sleep(120)
    os._exit(0)


def serve_http() -> None:
    """An old server has sessions and answers with events. A new one answers with JSON."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def start(self, status: int, headers: dict[str, str]) -> None:
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self) -> None:
            self.start(405, {})

        def do_DELETE(self) -> None:
            receive({"method": "DELETE"}, self.headers["Authorization"])
            self.start(200, {})

        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            session, is_new = script().get("session", "first"), script().get("era") == "new"
            if self.headers.get("Mcp-Session-Id", session) != session:
                return self.start(404, {})
            step = receive(message, self.headers["Authorization"])
            if "status" in step:
                return self.start(step["status"], {"Location": "/mcp"})
            if "method" not in message or "id" not in message:
                return self.start(202, {})
            if step.get("do") == "exit":
                return None
            events = {"Content-Type": "text/event-stream", "Mcp-Session-Id": session}
            self.start(200, {"Content-Type": "application/json"} if is_new else events)

            def send(text: str) -> None:
                lines = text.splitlines(keepends=True)
                framed = (f"data: {line}\n" if line.endswith("\n") else line for line in lines)
                self.wfile.write((text if is_new else "".join(framed)).encode())

            return answer(message, step, send)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
    os._exit(0)


if sys.argv[2:] == ["http"]:
    serve_http()
else:
    serve_stdio()
