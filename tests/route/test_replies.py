"""Reading a provider's reply, on every wire. Nothing here opens a connection."""

import json

import pytest
from support import wires

from fairtrial.core import secrets
from fairtrial.core.turns import Usage
from fairtrial.route.failures import asked_wait, kind_of
from fairtrial.route.meter import price_of
from fairtrial.route.provider import provider
from fairtrial.route.replies import ReplyReader
from fairtrial.route.requests import Request
from fairtrial.route.wires import wire_at
from fairtrial.route.wires.anthropic import Anthropic
from fairtrial.route.wires.base import Result
from fairtrial.route.wires.chat import Chat
from fairtrial.route.wires.responses import Responses

GEMINI = "/v1beta/models/gemini-3.8-flash:streamGenerateContent"


def read(name, model, path, events):
    where = provider(name, model)
    reader = ReplyReader(Request(where, wire_at(where, path), path, {}, {"model": model}), streamed=True, key="")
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
    usage = price_of(reader.tokens, name)
    assert usage == Usage(*buckets, usage.usd)
    assert usage.usd > 0
    assert reader.failure is None


def test_a_stream_that_breaks_within_a_secret_keeps_no_part_of_it(monkeypatch):
    monkeypatch.setattr(secrets, "_spellings", [])
    secrets.remember("sk-made-up-and-torn-in-two")
    events = wires.anthropic({"model": "m", "stream": True}, "It is sk-made-up-and-torn", None)[:3]
    assert read("anthropic", "m", "/v1/messages", events).response["content"][0]["text"] == "It is [masked]"


def test_an_error_inside_a_stream_is_seen():
    reader = read("anthropic", "m", "/v1/messages", [{"type": "error", "error": {"type": "overloaded_error"}}])
    assert reader.failure.kind == "outage"


@pytest.mark.parametrize(
    ("steps", "input_tokens"),
    [
        ([("compaction", 1000), ("message", 80)], 1080),
        ([("message", 30), ("advisor_message", 500), ("message", 50)], 580),
        ([("message", 70), ("fallback_message", 80)], 150),
    ],
)
def test_each_of_anthropics_iterations_is_metered_once(steps, input_tokens):
    events = wires.anthropic({"model": "claude-sonnet-5", "stream": True}, "hi", None)
    events[-2]["usage"]["iterations"] = [{"type": kind, "input_tokens": count} for kind, count in steps]
    tokens = read("anthropic", "claude-sonnet-5", "/v1/messages", events).tokens
    assert price_of(tokens, "anthropic").input_tokens == input_tokens


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, "You have reached your specified API usage limits.", "account"),
        (429, '{"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}', "account"),
        (429, '{"code": "insufficient_quota"}', "account"),
        (None, '{"code": "insufficient_quota"}', "account"),
        (400, "This organization has been disabled.", "account"),
        (400, '{"message": "User location is not supported", "status": "FAILED_PRECONDITION"}', "account"),
        (400, '{"detail": [{"msg": "Field required", "input": {"content": "invalid_api_key"}}]}', "rejected"),
        (402, "Insufficient credits", "account"),
        (403, "Key limit exceeded", "account"),
        (402, '{"limit_source": "openrouter_in_flight_budget"}', "rate limit"),
        (429, "You exceeded your current quota, please check your plan and billing details.", "rate limit"),
        (None, '{"code": "rate_limit_exceeded"}', "rate limit"),
        (None, '{"code": 503}', "outage"),
        (403, '{"message": "Input was flagged", "flagged_input": "fix insufficient_quota"}', "refusal"),
        (403, "Request blocked: prompt injection patterns detected", "refusal"),
        (400, "tools.0: the schema of rate_limit is invalid", "rejected"),
        (404, "Previous response with id 'resp_1' not found.", "rejected"),
        (404, '{"type": "not_found_error", "message": "model: claude-sonet-5"}', "no such model"),
        (308, "", "no such model"),
        (400, "openai/gpt-x is not a valid model ID", "no such model"),
        (400, "Invalid model name passed in model=gpt-x.", "no such model"),
        (400, "Model Not Exist", "no such model"),
        (400, "The model `llama-2` has been decommissioned", "no such model"),
        (400, "model 'qwen' not found, try pulling it first", "no such model"),
        (400, "This model does not support the parameter temperature.", "rejected"),
        (400, "Incorrect API key provided: xa***ij.", "account"),
        (400, "API key expired. Please renew the API key.", "account"),
        (400, '{"message": "Provider returned error", "raw": "upstream connect error"}', "outage"),
        (400, '{"message": "/chat/completions: Invalid model name passed in model=x."}', "no such model"),
        (400, '{"message": "Unsupported model feature: tool_choice"}', "rejected"),
        (400, '{"message": "The MCP server said: invalid api key"}', "rejected"),
        (400, '{"message": "Failed to download the image: service unavailable"}', "rejected"),
        (400, "Model unloaded.", "outage"),
        (503, "The model is not available right now.", "outage"),
    ],
)
def test_what_an_error_means(status, body, kind):
    assert kind_of(status, body) == kind


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, "", 6.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"retry-after": "soon"}, "", 0),
        ({}, '{"retryDelay": "20s"}', 20),
        ({}, "Please try again in 1m4.5s.", 64.5),
        ({}, "Please try again in 250ms.", 0.25),
    ],
)
def test_the_wait_that_is_asked_for(headers, body, seconds):
    assert asked_wait(headers, body) == seconds


def test_one_unknown_price_makes_the_total_unknown():
    assert (Usage(1, usd=0.5) + Usage(1)).usd is None
    assert (Usage(1, usd=0.5) + Usage()).usd == 0.5


def test_an_mcp_call_that_the_provider_makes_is_named_by_its_server():
    use = {"type": "mcp_tool_use", "id": "m1", "name": "refund", "server_name": "shop", "input": {}}
    result = {"type": "mcp_tool_result", "tool_use_id": "m1", "is_error": True, "content": []}
    item = {"type": "mcp_call", "id": "m1", "name": "refund", "server_label": "shop", "arguments": "{}", "output": "ok"}
    calls = Anthropic().answer({"content": [use, result]}).calls + Responses().answer({"output": [item]}).calls
    assert [(call.name, call.kind) for call in calls] == [("shop.refund", "mcp")] * 2
    assert [call.status for call in calls] == ["failed", "done"]


def test_the_older_function_call_is_a_tool_call():
    pieces = [{"name": "refund", "arguments": '{"order"'}, {"arguments": ": 7}"}]
    events = [{"choices": [{"delta": {"function_call": piece}}]} for piece in pieces]
    answer = Chat().answer(Chat().assemble([*events, {"choices": [{"finish_reason": "function_call"}]}]))
    assert (answer.stop, [(call.name, call.input) for call in answer.calls]) == ("tool_use", [("refund", {"order": 7})])
    assert list(Chat().parts({"role": "function", "name": "refund", "content": "ok"})) == [Result("ok", None, "refund")]
