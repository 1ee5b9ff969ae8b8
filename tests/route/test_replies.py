"""Reading a provider's reply, on every wire. Nothing here opens a connection."""

import json

import pytest
from support import wires

from fairtrial.core.turns import Usage
from fairtrial.route.provider import provider
from fairtrial.route.replies import ReplyReader
from fairtrial.route.requests import Request
from fairtrial.route.wires import wire_at

GEMINI = "/v1beta/models/gemini-3.8-flash:streamGenerateContent"


def read(name, model, path, events):
    where = provider(name, model)
    reader = ReplyReader(Request(where, wire_at(where, path), path, {}, {"model": model}), streamed=True)
    for event in events:
        reader.add(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
    reader.finish(cut=False)
    return reader


@pytest.mark.parametrize(
    ("name", "model", "path", "buckets"),
    [
        ("anthropic", "claude-sonnet-5", "/v1/messages", (80, 10, 20, 0, 0)),
        ("openai", "gpt-5.5", "/v1/responses", (80, 6, 20, 0, 4)),
        ("openai", "gpt-5.5", "/v1/chat/completions", (80, 6, 20, 0, 4)),
        ("google", "gemini-3.8-flash", GEMINI, (80, 6, 20, 0, 4)),
    ],
)
def test_buckets_are_disjoint_and_running_totals_are_not_added(name, model, path, buckets):
    reader = read(name, model, path, wires.writer_for(path)({"model": model, "stream": True}, "hi", None) * 2)
    assert reader.usage == Usage(*buckets, reader.usage.usd)
    assert reader.usage.usd > 0
    assert reader.failure is None


def test_an_error_inside_a_stream_is_seen():
    reader = read("anthropic", "m", "/v1/messages", [{"type": "error", "error": {"type": "overloaded_error"}}])
    assert reader.failure.kind == "outage"


def test_one_unknown_price_makes_the_total_unknown():
    assert (Usage(1, usd=0.5) + Usage(1)).usd is None
    assert (Usage(1, usd=0.5) + Usage()).usd == 0.5
