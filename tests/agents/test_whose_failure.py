"""An exception of an agent in this process is its own failure, unless it comes of someone else's trouble."""

import errno
import io
import socket
import urllib.error

import anthropic
import httpx
import openai
import pytest
import requests
from langchain_core import exceptions as langchain
from pydantic_ai import exceptions as pydantic_ai

from fairtrial.agents.failures import as_failure
from fairtrial.core.errors import AgentError, InfraError

MODEL_URL, TOOL_URL = "http://127.0.0.1/v1/chat/completions", "http://127.0.0.1/orders/7"


def response(status, url, text=""):
    return httpx.Response(status, text=text, request=httpx.Request("POST", url))


def of_sdk(status, text="", url=MODEL_URL, sdk=openai):
    return sdk.APIStatusError(text, response=response(status, url), body=None)


def of_httpx(status, url=TOOL_URL, text=""):
    answer = response(status, url, text)
    return httpx.HTTPStatusError("failed", request=answer.request, response=answer)


def of_requests(status):
    answer = requests.Response()
    answer.status_code, answer.url = status, TOOL_URL
    return requests.HTTPError(response=answer)


def of_urllib(status):
    return urllib.error.HTTPError(TOOL_URL, status, "failed", {}, io.BytesIO())


def of_package(module, name, text="", **attributes):
    """For the libraries that the tests do not install."""
    return type(name, (Exception,), {"__module__": module, **attributes})(text)


def wrapped(error):
    wrapper = RuntimeError("the agent failed")
    wrapper.__cause__ = ExceptionGroup("tasks", [ValueError(), error])
    return wrapper


ERRORS = {
    "own": [
        ValueError("rate_limit must be a number"),
        TimeoutError(),
        BrokenPipeError(),
        FileNotFoundError(errno.ENOENT, "gone"),
        of_sdk(400),
        of_sdk(400, "prompt is too long", sdk=anthropic),
        of_sdk(413),
        of_sdk(400, "Invalid schema for function 'notify_budget_exceeded'"),
        of_sdk(400, "Invalid schema for function 'billing_error'"),
        of_httpx(404, url="http://127.0.0.1/forms/7/responses"),
        of_sdk(404, url="http://127.0.0.1/v1/files/7"),
        *(make(status) for make in (of_httpx, of_requests, of_urllib) for status in (401, 403, 404)),
        *(of_package("fastapi.exceptions", "HTTPException", status_code=status) for status in (401, 404, 429, 503)),
        httpx.UnsupportedProtocol("no scheme"),
        urllib.error.URLError("unknown url type"),
        pydantic_ai.UsageLimitExceeded("too many requests"),
        pydantic_ai.ModelHTTPError(400, "gpt-4o"),
        pydantic_ai.ModelContextWindowExceededError("gpt-4o", "too much"),
        langchain.ContextOverflowError("too much"),
        langchain.OutputParserException("no JSON"),
        of_package("google.genai.errors", "APIError", code=400),
    ],
    "provider": [
        of_sdk(429),
        of_sdk(529, sdk=anthropic),
        openai.APIError("The server had an error", httpx.Request("POST", MODEL_URL), body=None),
        *(make(status) for make in (of_httpx, of_requests, of_urllib) for status in (429, 503)),
        pydantic_ai.ModelHTTPError(503, "gpt-4o"),
        pydantic_ai.ModelOverloadedError("gpt-4o", "busy"),
        langchain.ModelRateLimitError("busy"),
        of_package("google.genai.errors", "APIError", code=429, status="RESOURCE_EXHAUSTED"),
        of_package("litellm.exceptions", "ServiceUnavailableError", status_code=503),
        of_package("botocore.exceptions", "ClientError", response={"ResponseMetadata": {"HTTPStatusCode": 429}}),
    ],
    "stops the run": [
        of_sdk(401),
        of_sdk(404, "no such model"),
        of_sdk(429, "insufficient_quota"),
        of_sdk(400, "Your credit balance is too low", sdk=anthropic),
        of_httpx(401, MODEL_URL),
        of_httpx(429, MODEL_URL, "insufficient_quota"),
        pydantic_ai.ModelHTTPError(401, "gpt-4o"),
        langchain.ModelAuthenticationError("no"),
        of_package("google.genai.errors", "APIError", "API_KEY_INVALID", code=400),
        TypeError("Could not resolve authentication method."),
    ],
    "connection": [
        ConnectionRefusedError(),
        socket.gaierror(),
        OSError(errno.ENETUNREACH, "unreachable"),
        httpx.ReadTimeout("slow"),
        httpx.ConnectError("refused"),
        requests.ConnectionError(),
        requests.ReadTimeout(),
        urllib.error.URLError(TimeoutError()),
        openai.APITimeoutError(httpx.Request("POST", MODEL_URL)),
        pydantic_ai.ModelConnectionError("gpt-4o", "lost"),
    ],
    "disk": [OSError(errno.ENOSPC, "full")],
    "reported": [InfraError("the database is down")],
}


def whose(error):
    blamed = as_failure(error)
    if isinstance(blamed, AgentError):
        return "own"
    return "stops the run" if blamed.stops_run else blamed.cause


@pytest.mark.parametrize("expected", ERRORS)
def test_an_error_is_put_down_to_its_source_even_when_wrapped(expected):
    for error in ERRORS[expected]:
        assert whose(error) == whose(wrapped(error)) == expected, repr(error)


def test_an_agents_own_exceptions_are_counted(project):
    project.evals("""
        import pydantic

        async def parses(prompt):
            return str(pydantic.TypeAdapter(int).validate_python(prompt))

        async def reports(prompt):
            async def check():
                raise InfraError("the database is down")

            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(check())

        CASES = [{"key": n, "given": "7" if n < 10 else "x"} for n in range(40)]

        @evaluate("parses", agent=function(parses), cases=CASES)
        async def _(c, case):
            expect(await c.send(case["given"])).to_equal("7")

        @evaluate("reports", agent=function(reports))
        async def _(c):
            assert (await c.send("go")).text
    """)
    result = project.run("run", "--json")
    assert result.outcomes == ["pass"] * 10 + ["fail"] * 30 + ["infra error"]
    assert result.attempts[-1]["error"]["cause"] == "reported"
    assert "10 of 40" in project.run("show", "latest").out
