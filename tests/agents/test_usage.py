"""What an agent function reports of its tokens and its calls, and what the tokens cost."""

import shlex
from types import SimpleNamespace

import pytest
from msgspec import UNSET

from fairtrial.agents.replies import as_reply
from fairtrial.core.errors import InfraError
from fairtrial.core.turns import Message, Reply, ToolCall, Usage
from fairtrial.route.prices import has_price, priced

CACHED = Usage(input_tokens=1000, output_tokens=100, cache_read_tokens=9000)


def usage_of(given):
    return as_reply(Reply(usage=given)).usage


def test_the_usage_objects_of_the_sdks_give_the_same_tokens():
    from anthropic.types import Usage as AnthropicUsage
    from openai.types import CompletionUsage
    from openai.types.responses import ResponseUsage
    from pydantic_ai.usage import RequestUsage, RunUsage

    totals = {"input_tokens": 10_000, "output_tokens": 100}
    objects = [
        AnthropicUsage(input_tokens=1000, output_tokens=100, cache_read_input_tokens=9000, service_tier="standard"),
        CompletionUsage(
            prompt_tokens=10_000,
            completion_tokens=100,
            total_tokens=10_100,
            prompt_tokens_details={"cached_tokens": 9000},
        ),
        ResponseUsage.construct(**totals, total_tokens=10_100, input_tokens_details={"cached_tokens": 9000}),
    ]
    for each in objects:
        assert usage_of(each) == usage_of(each.model_dump()) == usage_of(each.to_dict()) == CACHED
    for kind in (RequestUsage, RunUsage):
        assert usage_of(kind(**totals, cache_read_tokens=9000)) == CACHED


@pytest.mark.parametrize(
    "given",
    [
        {"promptTokenCount": 10_000, "cachedContentTokenCount": 9000, "candidatesTokenCount": 100},
        SimpleNamespace(prompt_token_count=10_000, cached_content_token_count=9000, candidates_token_count=100),
        {"input_tokens": 10_000, "output_tokens": 100, "input_token_details": {"cache_read": 9000}},
        {"input_tokens": 10_000, "output_tokens": 100, "input_token_details": {"priority_cache_read": 9000}},
        {"input_tokens": 10_000, "output_tokens": 100, "cache_read_tokens": 9000, "details": {}},
        {"input_tokens": 10_000, "output_tokens": 100, "cache_read_tokens": 9000, "total_tokens": 10_100},
        {"prompt_tokens": 10_000, "completion_tokens": 100, "cache_read_input_tokens": 9000},
        {"inputTokens": 1000, "outputTokens": 100, "cacheReadInputTokens": 9000, "totalTokens": 10_100},
        {"input_tokens": 1000, "output_tokens": 100, "cache_read_tokens": 9000, "latency": 2},
        {"promptTokens": 1000, "completion_tokens": 100, "cacheReadTokens": 9000.0},
        CACHED,
    ],
)
def test_so_do_mappings(given):
    assert usage_of(given) == CACHED


@pytest.mark.parametrize(
    "given",
    [
        10_100,
        object(),
        {"tokens": 5},
        {"total_tokens": 5},
        {"gpt-5.5": {"input_tokens": 5}},
        {"input_tokens": 5, "cached_input_tokens": 3},
        {"input_tokens": 5, "total_tokens": 9},
        {"input_tokens": -5},
        {"input_tokens": "many"},
        {"prompt_tokens": 5, "prompt_tokens_details": 3},
        Usage(5, usd=float("nan")),
        Usage(5, model=3),
    ],
)
def test_a_shape_that_could_be_misread_is_refused(given):
    with pytest.raises(InfraError, match="Reply is not valid"):
        usage_of(given)


def test_usage_that_names_its_model_is_priced():
    usage = usage_of(Usage(1000, 100, 9000, model="gpt-5.5"))
    assert usage.usd == priced(CACHED, "openai", "gpt-5.5").usd > 0
    assert usage.model is UNSET
    assert usage_of(Usage(1000, usd=2, model="gpt-5.5")).usd == 2
    assert usage_of({"input_tokens": 1000, "model": "home-made"}) == Usage(1000)


@pytest.mark.parametrize("provider", ["anthropic", "openrouter", None])
def test_a_model_has_a_price_under_each_of_its_names(provider):
    names = ["sonnet", "opus", "haiku", "sonnet[1m]", "claude-sonnet-4-5[1m]", "anthropic/claude-sonnet-4-5"]
    names += ["anthropic/claude-sonnet-4.5", "anthropic:claude-haiku-4-5", "openrouter/anthropic/claude-sonnet-4.5"]
    names += ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "bedrock/global.anthropic.claude-opus-4-6-v1"]
    names += ["claude-sonnet-4-5@20250929", "openai/gpt-5.5", "models/gemini-2.5-pro"]
    for name in names:
        assert has_price(provider, name) and priced(CACHED, provider, name).usd > 0, name
    assert priced(CACHED, provider, "anthropic/claude-sonnet-4-5") == priced(CACHED, None, "claude-sonnet-4-5")
    assert not has_price(provider, "home-made") and not has_price(provider, "")


def test_a_local_model_does_not_get_the_price_of_its_hosted_namesake():
    assert has_price(None, "deepseek-chat") and not has_price("openai", "deepseek-chat")


def test_tool_calls_come_in_any_usual_form():
    from openai.types.chat import ChatCompletionMessageFunctionToolCall
    from openai.types.responses import ResponseFunctionToolCall
    from pydantic_ai.messages import ToolCallPart

    function = {"name": "refund", "arguments": '{"orderId": 5}'}
    forms = [
        ChatCompletionMessageFunctionToolCall(id="c1", type="function", function=function),
        ResponseFunctionToolCall(id="item", call_id="c1", type="function_call", status="completed", **function),
        ToolCallPart("refund", function["arguments"], "c1"),
        {"id": "c1", "type": "function", "function": function},
        {"id": "c1", "type": "tool_use", "name": "refund", "input": {"orderId": 5}},
        {"id": "c1", "type": "tool_call", "name": "refund", "args": {"orderId": 5}},
    ]
    assert as_reply(Reply(tool_calls=forms)).tool_calls == [ToolCall("refund", {"orderId": 5}, id="c1")] * len(forms)

    denied = ToolCall("refund", "5", status="denied", agent="clerk", id="c2")
    transcript = [{"role": "assistant", "content": "hello"}, Message("tool", tool_call=denied)]
    reply = as_reply(Reply(tool_calls=[denied], transcript=transcript, stop="length"))
    assert (reply.tool_calls, reply.stop) == ([denied], "max_tokens")
    assert reply.transcript == [Message("assistant", "hello"), Message("tool", tool_call=denied)]


@pytest.mark.parametrize(
    "fields", [{"stop": "tired"}, {"tool_calls": "refund"}, {"tool_calls": [ToolCall("refund", status="ran")]}]
)
def test_a_reply_with_a_wrong_word_is_refused(fields):
    with pytest.raises(InfraError, match="Reply is not valid"):
        as_reply(Reply(**fields))


def test_a_dollar_budget_says_what_unpriced_tokens_need_and_its_resume_command_finishes(project):
    project.evals("""
        @evaluate("priced", agent=function(lambda prompt: Reply("x", usage=Usage(1000, model="gpt-5.5"))), runs=6)
        async def _(c):
            assert (await c.send("go")).usage.usd > 0

        @evaluate("bare", agent=function(lambda prompt: Reply("x", usage=Usage(1000))), runs=6)
        async def _(c):
            assert (await c.send("go")).text
    """)
    result = project.run("run", "priced", "--max-usd", 1, "--json", code=0)
    assert "model" not in result.attempts[0]["usage"]

    stopped = project.run("run", "bare", "--max-usd", 1, "--concurrency", 1, code=3)
    said = " ".join((stopped.out + stopped.err).split())
    assert "no known price" in said and "Usage(..., model=NAME)" in said
    command = shlex.split(stopped.out.partition("Resume with: ")[2].splitlines()[0])
    assert project.run(*command[1:], "--json", code=0).outcomes == ["pass"] * 6
