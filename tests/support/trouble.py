"""A scripted provider that has trouble, in the words that the real ones use.

A prompt's `SCRIPT:name` chooses a function of `scripts`, which is given the Seen request and returns a step.
What follows the name after a dot tells conversations apart, so that each has a clock and a count of its own.
"""

import gzip
import json
import re
import shutil
import textwrap
import threading
import time
from dataclasses import dataclass, field

from support import callers, wires
from support.model import KEY, Handler, Model, Server, _event

STREAM = {"content-type": "text/event-stream"}
_ASKS = """
from callers import WIRES, plain, program, with_sdk

def asks(name, agent, stop="end", **options):
    if not hasattr(agent, "describe"):
        agent = function(agent)

    @evaluate(name, agent=agent, egress="deny-all", **options)
    async def _(c):
        turn = await c.send(f"SCRIPT:{name}")
        assert turn.stop == stop
        assert stop != "end" or "finished" in turn.text
        assert os.environ["OPENAI_API_KEY"] not in turn.text

"""


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    name: str
    number: int
    """How many requests of this conversation came before."""
    age: float
    """Seconds since its first."""

    @property
    def wire(self):
        return wires.writer_for(self.path.replace(":generate", ":Generate")).__name__

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "streamGenerate" in self.path


@dataclass
class Say:
    text: str = "finished"
    stop: str | None = None
    """"refusal" or "max_tokens"."""
    call: tuple | None = None
    has_usage: bool = True


@dataclass
class Refuse:
    status: int
    error: dict
    headers: dict = field(default_factory=dict)


@dataclass
class InStream:
    """An error inside a reply with status 200."""

    error: dict


@dataclass
class Late:
    seconds: float
    then: object


@dataclass
class Halfway:
    """A stream that has begun to say something, and after a pause either ends or sends an error."""

    pause: float
    error: dict | None = None


@dataclass
class Events:
    """A stream of exactly these."""

    events: list


class Pings:
    """A stream that never says anything else."""


OVERLOADED = Refuse(529, {"type": "overloaded_error", "message": f"Overloaded, {KEY}"})
TOO_FAST = {"type": "rate_limit_error", "code": "rate_limit_exceeded", "message": "Rate limit reached."}
TOO_LONG = {
    "anthropic": {"type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum"},
    "chat": {"code": "context_length_exceeded", "message": "This model's maximum context length is 128000 tokens."},
    "responses": {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."},
    "gemini": {"code": 400, "message": "The input token count (1200000) exceeds the maximum number of tokens allowed."},
}
_ENDINGS = {
    "anthropic": ('"end_turn"', {"refusal": '"refusal"', "max_tokens": '"max_tokens"'}),
    "chat": ('"stop"', {"refusal": '"content_filter"', "max_tokens": '"length"'}),
    "gemini": ('"STOP"', {"refusal": '"SAFETY"', "max_tokens": '"MAX_TOKENS"'}),
}


class TroubledModel(Server):
    env = Model.env

    def __init__(self):
        super().__init__(_Handler)
        self.scripts = {}
        self._times = {}
        self._counting = threading.Lock()

    def seen(self, name):
        return [request for request in self.requests if request.name == name]

    def note(self, path, headers, raw):
        names = re.findall(r"SCRIPT:([\w.-]*\w)", raw.decode(errors="replace"))
        name = names[0] if names else ""
        try:
            body = {"model": "claude-sonnet-5"} | json.loads(raw)
        except (ValueError, TypeError):
            body = {"model": "claude-sonnet-5"}
        with self._counting:
            times = self._times.setdefault(name, [])
            times.append(time.monotonic())
            self.requests.append(Seen(path, headers, body, name, len(times) - 1, times[-1] - times[0]))
            return self.requests[-1]


class _Handler(Handler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.headers.get("content-encoding") == "gzip":
            raw = gzip.decompress(raw)
        seen = self.server.note(self.path, {name.lower(): value for name, value in self.headers.items()}, raw)
        script = self.server.scripts.get(seen.name.partition(".")[0])
        step = script(seen) if script else Say()
        if isinstance(step, Late):
            self.server.closed.wait(step.seconds)
            step = step.then
        if step is Pings:
            self._ping()
        elif isinstance(step, Halfway):
            self._pause_halfway(seen, step)
        elif isinstance(step, Refuse):
            self.answer(step.status, json.dumps({"type": "error", "error": step.error}).encode(), step.headers)
        elif isinstance(step, Events):
            self._reply(seen, step.events)
        elif isinstance(step, InStream):
            self._reply(seen, _failing(seen, step.error))
        else:
            self._reply(seen, _saying(seen, step))

    def _reply(self, seen, reply):
        if isinstance(reply, dict):
            self.answer(200, json.dumps(reply).encode())
        elif seen.streams:
            self.answer(200, "".join(map(_event, reply)).encode(), STREAM)
        else:
            self.answer(200, json.dumps(reply[-1].get("response", reply[-1])).encode())

    def _begin_stream(self):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()

    def _pause_halfway(self, seen, step):
        events = _saying(seen, Say())
        if seen.wire == "gemini":
            events.insert(0, {"candidates": [{"content": {"role": "model", "parts": [{"text": "So, "}]}}]})
        half = 3 if seen.wire in ("anthropic", "responses") else 1
        rest = _failing(seen, step.error)[-1:] if step.error else events[half:]
        self._begin_stream()
        self.wfile.write("".join(map(_event, events[:half])).encode())
        self.server.closed.wait(step.pause)
        self.wfile.write("".join(map(_event, rest)).encode())

    def _ping(self):
        self._begin_stream()
        while not self.server.closed.wait(0.2):
            self.wfile.write(_event({"type": "ping"}).encode())


def _failing(seen, error):
    if seen.wire == "responses":
        response = {"id": "resp_1", "object": "response", "status": "failed", "error": error}
        return [{"type": "response.created", "response": {}}, {"type": "response.failed", "response": response}]
    if seen.wire == "anthropic":
        return [*wires.anthropic(seen.body | {"stream": True}, "", None)[:1], {"type": "error", "error": error}]
    return [{"error": error}]


def _saying(seen, say):
    reply = getattr(wires, seen.wire)(seen.body, say.text, say.call)
    if seen.wire == "chat" and seen.streams:
        # As at OpenAI, a stream has its usage only when that is asked for.
        if not (say.has_usage and (seen.body.get("stream_options") or {}).get("include_usage")):
            del reply[-2]
    if say.stop and seen.wire == "responses":
        reason = {"refusal": "content_filter", "max_tokens": "max_output_tokens"}[say.stop]
        reply[-1]["type"] = "response.incomplete"
        reply[-1]["response"] |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    elif say.stop:
        usual, others = _ENDINGS[seen.wire]
        reply = json.loads(json.dumps(reply).replace(usual, others[say.stop]))
    return reply


def evaluations(project, text):
    """An eval file with `callers` at hand, and `asks(name, agent)`, which sends the agent `SCRIPT:name`."""
    shutil.copy(callers.__file__, project.root)
    project.evals(_ASKS + textwrap.dedent(text))


def attempts_by_name(result):
    return {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}


def endings(result):
    """By evaluation: the outcome of its first attempt, with the cause if it has one."""
    found = {}
    for name, attempt in attempts_by_name(result).items():
        found[name] = f"{attempt['outcome']} {(attempt.get('error') or {}).get('cause', '')}".strip()
    return found


def holds_key(project, result):
    packed = (project.root / ".fairtrial").rglob("*.gz")
    in_traces = any(KEY.encode() in gzip.decompress(path.read_bytes()) for path in packed)
    return bool(in_traces or project.files_holding(KEY) or KEY in result.out + result.err)
