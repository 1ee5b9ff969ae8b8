"""Runs inside the sandbox: starts one MCP server for an agent, and notes what passes between them.

The agents pass different variables to their servers, so the server's own come from a file.
With --probe it plays the agent's part, as far as the list of tools.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

_CLIENT = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "fairtrial", "version": "1"}}
_GREETING = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _CLIENT}
_LISTING = [
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/list"},
]


class Watcher:
    def __init__(self, settings_file: str) -> None:
        self.was_hung_up_on = False
        self._notes = os.open(settings_file + ".notes", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._began = time.monotonic()
        self._has_answered = False
        self._has_tools = True
        self._instructions: object = None
        self._listings: list[object] = []
        """The ids of the requests for its tools."""
        self._offers = {"initialize", "tools"}
        self._is_offered: dict[str, bool] = {}
        """By request. Agents also ask for what a server lacks, and some servers refuse that with an HTTP error."""

    def note(self, kind: str, **fields: Any) -> None:
        os.write(self._notes, json.dumps({"note": kind, **fields}).encode() + b"\n")

    def forward(self, lines: Iterable[bytes], server: IO[bytes]) -> None:
        for line in lines:
            with suppress(ValueError, LookupError, TypeError):
                self._read_request(json.loads(line))
            with suppress(OSError):
                server.write(line)
                server.flush()

    def read_reply(self, line: bytes) -> bool:
        """Returns whether it was a reply."""
        try:
            message = json.loads(line)
            result = message["result"] if "error" not in message else {}
            # Some agents first try a newer greeting, and its refusal says little.
            if "error" not in message and not self._has_answered:
                self.note("answered", seconds=time.monotonic() - self._began)
                self._has_answered = True
            self.note("replied", id=message.get("id"))
            if "error" in message:
                self.note("refused")
                error = message["error"]
                is_lost = isinstance(error, dict) and error.get("data") == "no answer from the server"
                if is_lost and self._is_offered.get(str(message.get("id")), True):
                    self.note("lost", why=error["message"])
            if "capabilities" in result:
                self.note("capabilities", names=list(result["capabilities"]))
                self._offers.update(result["capabilities"])
                self._has_tools = "tools" in result["capabilities"]
                self._instructions = result.get("instructions")
            if "tools" in result:
                told = json.dumps([self._instructions, result["tools"]], sort_keys=True).encode()
                self.note(
                    "tools", names=[tool["name"] for tool in result["tools"]], digest=hashlib.sha256(told).hexdigest()
                )
        except (ValueError, LookupError, TypeError):
            return False
        return True

    def for_agent(self, line: bytes) -> bytes:
        """Codex asks even a server with only resources for its tools, and does not start if that is refused."""
        if not self._has_tools:
            with suppress(ValueError, LookupError, TypeError):
                message = json.loads(line)
                if "error" in message and message["id"] in self._listings:
                    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"tools": []}}).encode() + b"\n"
        return line

    def _read_request(self, message: dict[str, Any]) -> None:
        if "id" in message:
            self._is_offered[str(message["id"])] = str(message["method"]).partition("/")[0] in self._offers
        if message["method"] == "tools/list":
            self.note("asked")
            self._listings.append(message["id"])
        elif message["method"] == "tools/call":
            self.note("waiting", id=message.get("id"), since=time.time())
            self.note("call", name=message["params"]["name"], arguments=message["params"].get("arguments") or {})


def relay(watcher: Watcher, requests: IO[bytes], replies: IO[bytes]) -> None:
    def forward() -> None:
        with open(0, "rb", closefd=False) as agent:
            watcher.forward(agent, requests)
        watcher.was_hung_up_on = True
        with suppress(OSError):
            requests.close()

    threading.Thread(target=forward, daemon=True).start()
    for line in replies:
        watcher.read_reply(line)
        sys.stdout.buffer.write(watcher.for_agent(line))
        sys.stdout.buffer.flush()


def probe(watcher: Watcher, requests: IO[bytes], replies: IO[bytes]) -> None:
    for messages in ([_GREETING], _LISTING):
        watcher.forward([json.dumps(message).encode() + b"\n" for message in messages], requests)
        if not any(map(watcher.read_reply, replies)):
            return
    watcher.was_hung_up_on = True


def main(settings_file: str, *flags: str) -> int:
    with open(settings_file) as file:
        settings = json.load(file)
    watcher = Watcher(settings_file)
    watcher.note("started")
    with open(settings_file + ".log", "w") as log:
        try:
            server = subprocess.Popen(
                settings["argv"],
                cwd=settings["cwd"],
                env=settings["env"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        except OSError as error:
            log.write(str(error))
            watcher.note("ended")
            return 1
    assert server.stdin and server.stdout
    if "--probe" in flags:
        probe(watcher, server.stdin, server.stdout)
        server.kill()
    else:
        relay(watcher, server.stdin, server.stdout)
    # A server that ends because the agent has hung up was only slow.
    if not watcher.was_hung_up_on:
        watcher.note("ended")
    return server.wait()


if __name__ == "__main__":
    # Not sys.exit, which would wait for the lock of the thread that reads stdin.
    os._exit(main(*sys.argv[1:]) & 255)
