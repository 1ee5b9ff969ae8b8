"""Runs inside the sandbox: a stdio MCP server that passes every message on to one that speaks HTTP.

So each agent reaches such a server in the same way, and what passes is noted as for any other.
"""

import json
import os
import ssl
import sys
import threading
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import Request, urlopen

HEADERS = "FAIRTRIAL_MCP_HEADERS"
# Our Python looks for them where its own machine has them.
_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_writing = threading.Lock()


def events_in(stream: Any) -> Iterator[tuple[str, str]]:
    kind, data = "message", []
    for raw in stream:
        name, _, value = raw.decode().rstrip("\r\n").partition(":")
        if name == "event":
            kind = value.strip()
        elif name == "data":
            data.append(value.removeprefix(" "))
        elif not raw.strip():
            if kind == "failure":
                raise ValueError(" ".join(data))
            if any(data):
                yield kind, "\n".join(data)
            kind, data = "message", []


def reason_for(error: Exception, url: str) -> str:
    if not isinstance(error, HTTPError):
        return f"{url}: {error}"
    said = error.read(2000).decode(errors="replace").strip()
    # The gateway's own words name the server and the cure.
    return said.removeprefix("fairtrial: ") if said.startswith("fairtrial: ") else f"{url}: {error} {said}"


class Bridge:
    def __init__(self, url: str) -> None:
        self._url = url
        self._is_listening = False
        self._headers: dict[str, str] = json.loads(os.environ.get(HEADERS, "{}"))
        self._context = ssl.create_default_context()
        for file in filter(os.path.isfile, _AUTHORITIES):
            self._context.load_verify_locations(file)

    def _open(self, body: bytes | None) -> Any:
        kinds = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        return urlopen(Request(self._url, body, kinds | self._headers), context=self._context)

    def _to_agent(self, text: str) -> None:
        message = json.loads(text)
        result = message.get("result")
        if isinstance(result, dict) and "protocolVersion" in result:
            self._headers["MCP-Protocol-Version"] = result["protocolVersion"]
        with _writing:
            print(json.dumps(message), flush=True)

    def listen(self) -> None:
        """In the older transport all replies come on one stream, which first says where to post."""
        events, self._is_listening = events_in(self._open(None)), True
        self._url = urljoin(self._url, next(data for kind, data in events if kind == "endpoint"))

        def pass_on() -> None:
            try:
                for _, data in events:
                    self._to_agent(data)
            finally:
                self._fail(None, "its stream of replies ended")
                os._exit(1)

        threading.Thread(target=pass_on, daemon=True).start()

    def _pass_on_answer(self, reply: Any, request: Any) -> None:
        """Without one, the agent would wait for ever."""
        kind = reply.headers.get_content_type()
        if kind not in ("text/event-stream", "application/json"):
            raise ValueError(f"it answered with {kind}, and is no MCP server")
        texts = [reply.read()] if kind == "application/json" else (data for _, data in events_in(reply))
        for text in texts:
            message = json.loads(text)
            if not isinstance(message, dict) or "jsonrpc" not in message:
                raise ValueError("its answer is no MCP message")
            self._to_agent(text)
            if message.get("id") == request and "method" not in message:
                return
        raise ValueError("its reply ended without an answer")

    def post(self, line: bytes, request: Any) -> None:
        try:
            with self._open(line) as reply:
                if session := reply.headers.get("Mcp-Session-Id"):
                    self._headers["Mcp-Session-Id"] = session
                if request is not None and reply.status != 202 and not self._is_listening:
                    self._pass_on_answer(reply, request)
        except (OSError, ValueError, HTTPException) as error:
            why = reason_for(error, self._url)
            print(why, file=sys.stderr, flush=True)
            if request is not None:
                self._fail(request, why)

    def _fail(self, request: Any, why: str) -> None:
        """Marked, so that mcp_starter.py can tell it from an error that the server gave."""
        failure = {"code": -32603, "message": why, "data": "no answer from the server"}
        self._to_agent(json.dumps({"jsonrpc": "2.0", "id": request, "error": failure}))


def main(transport: str, url: str) -> None:
    bridge = Bridge(url)
    try:
        if transport == "sse":
            bridge.listen()
    except (OSError, StopIteration) as error:
        sys.exit(reason_for(error, url))
    for line in filter(bytes.strip, sys.stdin.buffer):
        message = json.loads(line)
        request = message.get("id") if "method" in message else None
        # A slow tool must hold up no other, and a notification must arrive before what follows it.
        if request is None:
            bridge.post(line, None)
        else:
            threading.Thread(target=bridge.post, args=(line, request), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
