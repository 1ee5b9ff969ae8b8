"""A scripted model server on loopback. It is the only part of a test that is not real."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wires

KEY = "sk-made-up-0123456789abcdefghij"


@dataclass
class Status:
    code: int
    headers: dict = field(default_factory=dict)


class Cut:
    """The stream ends after its first event."""


class Hang:
    """No answer comes."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests = []
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Agents hang up in mid-reply when they are stopped."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, code, body, headers=()):
        self.send_response(code)
        for name, value in {"content-type": "application/json", "content-length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Model(Server):
    """`script` is a list of steps, one for each reply of a conversation, or a function of the request.

    A step is text, a tool call as (name, arguments), a Status, Cut or Hang. `faults` are used up first.
    """

    def __init__(self):
        super().__init__(_ModelHandler)
        self.script = ["done"]
        self.faults = []
        self.answered = 0
        self.counting = threading.Lock()

    @property
    def env(self):
        keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"], KEY)
        names = ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OPENROUTER_BASE_URL"]
        return keys | dict.fromkeys(names, self.url)

    def step_for(self, request):
        with self.counting:
            self.requests.append(request)
            if self.faults:
                return self.faults.pop(0)
        if callable(self.script):
            return self.script(request)
        return self.script[min(wires.replies_so_far(request.body), len(self.script) - 1)]


class _ModelHandler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        step = self.server.step_for(request)
        if step is Hang:
            return self.server.closed.wait()
        if KEY not in str(request.headers):
            step = Status(401)
        if isinstance(step, Status):
            # Real providers quote a key back, too.
            error = {"type": "error", "error": {"type": "error", "code": step.code, "message": f"refused {KEY}"}}
            return self.answer(step.code, json.dumps(error).encode(), step.headers)
        call = step if isinstance(step, tuple) else None
        reply = wires.writer_for(self.path)(body, step if isinstance(step, str) else "", call)
        if step is Cut:
            return self.answer(200, b'data: {"type": "ping"}\n\n', {"content-type": "text/event-stream"})
        with self.server.counting:
            self.server.answered += 1
        if isinstance(reply, dict):
            return self.answer(200, json.dumps(reply).encode())
        self.answer(200, "".join(map(_event, reply)).encode(), {"content-type": "text/event-stream"})


def _event(event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


class Site(Server):
    """An ordinary web server, for the proxy route."""

    def __init__(self):
        super().__init__(_SiteHandler)


class _SiteHandler(Handler):
    def do_GET(self):
        self.server.requests.append(Request(self.path, dict(self.headers), {}))
        self.answer(200, b"hello from the site")

    do_POST = do_GET
