"""The model route, with a stand-in program that sends whatever the test likes."""

import json

import pytest
from support.model import KEY, Status

CLIENT = """\
#!/usr/bin/env python3
import http.client, json, os, sys

answers = []
for request in json.load(sys.stdin):
    way = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    body = {"model": "claude-sonnet-5", "stream": request.get("stream", True), "messages": []}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], **request.get("headers", {})}
    way.request("POST", request.get("path", "/v1/messages"), json.dumps(body), headers)
    reply = way.getresponse()
    answers.append([reply.status, reply.read().decode()[:150]])
print(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": json.dumps(answers)}]}}))
print(json.dumps({"type": "result"}))
"""
# The price of the 80 + 20 + 10 tokens of one scripted reply.
PRICE = 0.000264


def sending(project, requests, options="", model="claude-sonnet-5"):
    project.write("client", CLIENT).chmod(0o755)
    project.evals(f"""
        @evaluate("calls", agent=claude_code({model!r}, executable="../client"), egress="deny-all", {options})
        async def _(c):
            turn = await c.send({json.dumps(requests)!r})
            assert os.environ["ANTHROPIC_API_KEY"] not in turn.text
    """)


def statuses(attempt):
    return [status for status, _ in json.loads(attempt["turns"][0]["text"])]


def test_only_model_calls_go_out_and_only_to_the_provider(boxed, model, site):
    elsewhere = site.url.removeprefix("http://")
    requests = [
        {"path": "/v1/files"},
        {"path": "/v1/messages/../files"},
        {"path": f"//{elsewhere}/v1/messages"},
        {"path": f"{site.url}/v1/messages"},
        {"headers": {"x-api-key": "a guess"}},
        {},
        {"headers": {"host": elsewhere}, "stream": False},
    ]
    model.faults = [Status(307, {"location": site.url})]
    sending(boxed, requests)
    [attempt] = boxed.run("run", "--json", code=0).attempts
    assert statuses(attempt) == [404, 404, 404, 403, 401, 400, 200]
    assert not site.requests
    assert [request.headers["x-api-key"] for request in model.requests] == [KEY, KEY]
    assert model.requests[-1].headers["host"] == model.url.removeprefix("http://")
    assert attempt["usage"]["usd"] == pytest.approx(PRICE)


def test_rate_limits_are_waited_out_off_the_agents_clock(boxed, model):
    model.faults = [Status(429, {"retry-after": "6"}), Status(529)]
    sending(boxed, [{}], "timeout=5")
    result = boxed.run("run", code=0, env={"FAIRTRIAL_PATIENCE": ""})
    assert "trying again in 6.0s" in result.out
    assert len(model.requests) == 3


def test_a_clean_exit_after_a_refusal_is_still_an_infra_error(boxed, model):
    model.script = [Status(404)]
    sending(boxed, [{}])
    assert boxed.run("run", "--json", code=3).attempts[0]["error"]["cause"] == "provider"


def test_a_provider_that_is_down_is_an_infra_error(boxed, model):
    model.close()
    sending(boxed, [{}])
    assert "could not be reached" in boxed.run("run", code=3, env={"FAIRTRIAL_RETRIES": "0"}).out


def test_a_rejected_key_stops_the_run_resumably(boxed, model):
    sending(boxed, [{}], "runs=6")
    result = boxed.run("run", "--concurrency", 1, "--json", code=3, env={"ANTHROPIC_API_KEY": "sk-made-up-and-wrong"})
    assert result.outcomes == ["infra error"] + ["skipped"] * 5
    assert "Check ANTHROPIC_API_KEY" in result.err
    assert boxed.run("run", "--resume", "--json", code=0).outcomes == ["pass"] * 6


def test_a_dollar_budget_bites_mid_attempt_and_a_larger_one_finishes(boxed, model):
    sending(boxed, [{}, {}], "runs=4")
    stopped = boxed.run("run", "--concurrency", 1, "--max-usd", 2.5 * PRICE, "--json", code=3)
    assert stopped.json["status"] == "stopped"
    assert stopped.outcomes == ["pass", "cancelled", "skipped", "skipped"]
    assert model.answered == 3

    assert "budget" in boxed.run("run", "--resume", code=3).out
    assert model.answered == 3

    finished = boxed.run("run", "--resume", "--max-usd", 1, "--json", code=0)
    assert model.answered == 9
    assert finished.json["runs"][0]["usage"]["usd"] == pytest.approx(9 * PRICE)


def test_a_token_budget_stops_a_run(boxed, model):
    sending(boxed, [{}], "runs=4")
    boxed.config("budget=Budget(tokens=200), concurrency=1")
    assert boxed.run("run", "--json", code=3).outcomes == ["pass", "pass", "skipped", "skipped"]


def test_an_unknown_price_stays_unknown_and_refuses_a_dollar_budget(boxed, model):
    sending(boxed, [{}], model="nobodys-model")
    boxed.edit("client", "claude-sonnet-5", "nobodys-model")
    assert "No price is known for nobodys-model" in boxed.run("run", "--max-usd", 5, code=2).err
    assert "110 tokens, price unknown" in boxed.run("run", code=0).out


def test_a_program_on_the_host_inherits_no_way_into_a_sandbox(boxed):
    boxed.evals("""
        @evaluate("starts a program", agent=noop())
        async def _(c):
            await c.exec("true")
            os.system("ls -l /proc/self/fd > descriptors </dev/null 2>/dev/null")
            assert "socket:" not in Path("descriptors").read_text()
    """)
    boxed.run("run", code=0)


def test_an_attempt_is_stored_before_the_next_body_runs(boxed, model):
    boxed.write("client", CLIENT).chmod(0o755)
    boxed.evals("""
        @evaluate("calls", agent=claude_code("claude-sonnet-5", executable="../client"), runs=2)
        async def _(c):
            if c.n == 2:
                os._exit(9)
            assert await c.send("[{}]")
    """)
    boxed.run("run", "--concurrency", "1", code=9)
    assert [attempt["outcome"] for attempt in boxed.run("show", "--json").attempts] == ["pass", "skipped"]
