"""A deployed agent. The prompt tells the server on loopback how to answer."""

import json
import socket
from contextlib import closing

import pytest
from support.model import Handler, Request, Server

TOKEN = "made-up-token-0123456789"
PRELUDE = """
    import json
    URL = os.environ["AGENT_URL"]
    AUTH = {"Authorization": secret("AGENT_TOKEN", prefix="Bearer ")}
    DONE = {"done": True, "text": "", "tool_calls": []}
    PIECES = [{"delta": os.environ["AGENT_TOKEN"][:11]}, {"delta": os.environ["AGENT_TOKEN"][11:]}]

    def says(body=None, **how):
        return json.dumps({"body": body, **how})

    def sse(*events):
        texts = [each if isinstance(each, str) else f"data: {json.dumps(each)}" for each in events]
        return says("\\r\\n\\r\\n".join(texts), type="text/event-stream")
"""


class Deployed(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return self.answer(401, f"no such key: {request.headers.get('authorization')}".encode())
        prompt = body.get("ask") or body["messages"][-1]["content"]
        if not prompt.startswith("{"):
            echo = {"path": self.path, "cookie": request.headers.get("cookie"), "body": body}
            if prompt == "one":
                echo["token"] = TOKEN
            return self.answer(200, json.dumps({"text": "hi", "output": echo}).encode(), {"set-cookie": "seat=7"})
        self.follow(json.loads(prompt), is_first=sum(each.body == body for each in self.server.requests) == 1)

    def follow(self, how, is_first):
        if how.get("hang"):
            return self.server.closed.wait()
        if how.get("busy") and is_first:
            return self.answer(429, b"", {"retry-after": "0"})
        content = how["body"] if isinstance(how["body"], str) else json.dumps(how["body"])
        headers = {"content-type": how.get("type", "application/json"), **how.get("headers", {})}
        self.answer(how.get("status", 200), content.encode() * how.get("times", 1), headers)
        if how.get("linger"):
            self.server.closed.wait()


@pytest.fixture
def server(project):
    with closing(Server(Deployed)) as deployed:
        project.env |= {"AGENT_URL": deployed.url, "OWN_URL": f"{deployed.url}/own", "AGENT_TOKEN": TOKEN}
        yield deployed


def by_name(result):
    return {name.rpartition("› ")[2]: each["cells"][0]["attempts"] for name, each in result.evaluations.items()}


def test_the_protocol_other_formats_and_streams(project, server):
    project.evals(
        PRELUDE
        + """
    agent = http_agent(URL + "/chat/{session_id}", headers=AUTH)

    @evaluate("the request", agent=agent, cases=[{"key": "a", "user": 7}], runs=2)
    async def _(c, case):
        first, second = (await c.send("one")).output, (await c.send("two")).output
        session = first["body"]["session_id"]
        said = [("user", "one"), ("assistant", "hi"), ("user", "two")]
        said = [{"role": role, "content": text} for role, text in said]
        expect(second["body"]).to_equal({"prompt": "two", "session_id": session, "messages": said, "case": case})
        expect([first["cookie"], second["cookie"], second["path"]]).to_equal([None, "seat=7", f"/chat/{session}"])

    @evaluate("the reply", agent=agent)
    async def _(c):
        calls = [
            {"name": "lookup", "input": {"order": 1}, "output": {"found": True}, "agent": "clerk"},
            {"name": "bash", "arguments": '{"command": "git push"}', "error": "no remote"},
            {"name": "pay", "status": "denied"},
        ]
        usage = {"input_tokens": 100, "output_tokens": 10, "model": "gpt-4o"}
        turn = await c.send(says({"text": "no", "toolCalls": calls, "usage": usage, "stop": "refusal", "trace": 1}))
        expect([(call.status, call.output, call.agent) for call in turn.tool_calls]).to_equal(
            [("done", '{"found": true}', "clerk"), ("failed", "no remote", "main"), ("denied", "", "main")]
        )
        expect(turn).to_have_run("git push")
        expect(turn).not_.to_have_called("pay")
        assert (turn.text, turn.stop, turn.usage.total_tokens) == ("no", "refusal", 110) and turn.usage.usd > 0

    @evaluate("an approval", agent=agent)
    async def _(c):
        refund = {"name": "refund", "id": "c1"}
        first = await c.send(says({"interrupt": {"ask": "Refund?"}, "tool_calls": [refund | {"status": "pending"}]}))
        assert first.interrupt == {"ask": "Refund?"}
        expect(first).not_.to_have_called("refund")
        await c.resume({"body": {"text": "Refunded.", "tool_calls": [refund]}})
        expect([call.status for turn in c.turns for call in turn.tool_calls]).to_equal(["done"])

    @evaluate("a busy server", agent=agent)
    async def _(c):
        expect(await c.send(says({"text": "now"}, busy=True))).to_equal("now")

    @evaluate("a content filter", agent=agent)
    async def _(c):
        assert (await c.send(says({"error": {"code": "content_filter"}}, status=400))).stop == "refusal"

    def chunk(delta, finish=None):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    USAGE = {"prompt_tokens": 9, "completion_tokens": 1}
    LINES = '{"delta": "H\\u00e9"}\\n{"delta": "llo"}\\n{"done": true, "usage": %s}\\n' % json.dumps(USAGE)
    FORMS = {
        "chat": says({"model": "gpt-4o", "choices": [{"message": {"content": "Héllo"}}], "usage": USAGE}),
        "chat stream": sse(
            chunk({"content": "Hé"}), chunk({"content": "llo"}, "stop"), {"choices": [], "usage": USAGE}, "data: [DONE]"
        ),
        "events": sse(
            ": ping", {"delta": "Hé"}, 'event: token\\ndata: {"delta":\\ndata: "llo"}', {"done": True, "usage": USAGE}
        ),
        "events of other kinds": sse(
            'event: reasoning\\ndata: {"delta": "Hm"}',
            {"type": "tool_args", "delta": "{}"},
            {"type": "toolResult", "error": "no such order"},
            {"type": "step", "text": "Searching", "done": True},
            {"type": "session", "id": 1},
            {"type": "text-delta", "delta": "Héllo"},
            {"done": True, "text": "", "usage": USAGE},
        ),
        "lines that stay open": says(LINES, type="application/x-ndjson", linger=True, headers={"content-length": 9999}),
    }

    @evaluate("forms", agent=agent, cases=[{"key": key} for key in FORMS])
    async def _(c, case):
        turn = await c.send(FORMS[case["key"]])
        expect([turn.text, turn.usage.total_tokens]).to_equal(["Héllo", 10])

    @evaluate("a chat request", agent=http_agent(URL + "/v1/chat/completions", headers=AUTH, model="support"))
    async def _(c):
        sent = (await c.send("one")).output["body"]
        expect(sent).to_equal({"model": "support", "messages": [{"role": "user", "content": "one"}]})

    async def read(data, ctx):
        if isinstance(data, list):
            return "".join(event["data"] for event in data)
        return data if isinstance(data, str) else Reply(data["answer"] + ctx.case["key"], tool_calls=data["steps"])

    hidden = secret("OWN_URL")
    own = http_agent(hidden, headers=AUTH, request=lambda body: {"ask": body["prompt"]}, reply=read)

    @evaluate("a format of its own", agent=own, cases=[{"key": "!"}])
    async def _(c, case):
        turn = await c.send(says({"answer": "Hi", "steps": []}))
        expect(turn).to_equal("Hi!")
        expect(turn).not_.to_have_called("refund")
        expect(await c.send(says("42", type="text/plain"))).to_equal("42")
        expect(await c.send(sse("event: token\\ndata: 4", "event: token\\ndata:  2"))).to_equal("4 2")
    """
    )
    result = project.run("run", "--json", code=0)
    assert result.outcomes == ["pass"] * 13
    assert len({each.body["session_id"] for each in server.requests if each.body.get("prompt") == "one"}) == 2
    [resumed] = [each.body for each in server.requests if "resume" in each.body]
    assert resumed["resume"]["body"]["text"] == "Refunded."
    assert TOKEN not in result.out and not project.files_holding(TOKEN)


ENDINGS = {
    "no calls reported": ('says({"text": "ok"})', "infra error", "evidence", "did not report its tool calls"),
    "calls of a chat": ('says({"choices": [{"message": {"content": "ok"}}]})', "infra error", "evidence", "tool_calls"),
    "another shape": ('says({"answer": "ok"})', "infra error", "agent", "the option `reply`"),
    "only an output": ('says({"output": "ok"})', "infra error", "agent", 'no "text"'),
    "null text": ('says({"text": None})', "infra error", "agent", 'no "text"'),
    "plain text": ('says("OK", type="text/plain")', "infra error", "agent", "no JSON object"),
    "nothing": ('says("", status=202)', "infra error", "agent", "empty body"),
    "a bad status": (
        'says({"text": "", "tool_calls": [{"name": "a", "status": "ok"}]})',
        "infra error",
        "agent",
        "done, failed, pending, denied, not 'ok'",
    ),
    "a login page": ('says("<!DOCTYPE html>", type="text/html")', "infra error", "agent", "web page"),
    "huge": ('says("x" * 1024, times=17 * 1024)', "infra error", "agent", "16 MiB"),
    "an unfinished stream": ('sse({"delta": "o"})', "infra error", "agent", "does not end"),
    "text in pieces": ('sse({"text": "o"}, {"text": "k", "done": True})', "infra error", "agent", "before its last"),
    "an unfinished chat": ('sse({"choices": [{"delta": {"content": "o"}}]})', "infra error", "agent", "cut short"),
    "broken off": ('says("{", headers={"content-length": 99})', "infra error", "connection", "not sent again"),
    "a redirect": ('says("", status=307, headers={"location": "/else"})', "infra error", "connection", "redirect"),
    "429": ('says("slow down", status=429)', "infra error", "connection", "not sent again"),
    "502": ('says("", status=502)', "infra error", "connection", "502"),
    "a firewall": ('says("Request blocked", status=403)', "infra error", "connection", "403"),
    "422": ('says({"detail": "field required"}, status=422)', "infra error", "agent", "the option `request`"),
    "500 of its provider": ('says("openai.RateLimitError", status=500)', "infra error", "provider", "RateLimit"),
    "500": ('says("Internal Server Error", status=500)', "fail", "agent", "answered 500"),
    "Flask's 500": ('says("Either the server is overloaded or there is an error", status=500)', "fail", "agent", "500"),
    "a crash on a name": ("""says({"detail": "'rate_limit'"}, status=500)""", "fail", "agent", "rate_limit"),
    "httpx's outage": ('says("All connection attempts failed", status=500)', "infra error", "provider", "attempts"),
    "a socket's outage": ('says({"detail": "timed out"}, status=500)', "infra error", "provider", "timed out"),
    "no interrupt": ('says({"interrupt": False, "answer": "ok"})', "infra error", "agent", 'no "text"'),
    "no success": ('says({"text": "", "success": False})', "infra error", "agent", "in place of an answer"),
    "calls denied at the end": (
        'sse({"type": "tool_call", "name": "refund"}, DONE | {"text": "ok", "tool_calls": []})',
        "infra error",
        "agent",
        "tells of a tool",
    ),
    "a step's tool": ('sse({"type": "step", "tool": "refund"}, DONE)', "infra error", "agent", "tells of a tool"),
    "an error": ("""says({"error": "KeyError: 'flagged'"})""", "fail", "agent", "flagged"),
    "an error event": ('sse({"delta": "o"}, "event: error\\ndata: it loops")', "fail", "agent", "it loops"),
    "a typed error": ('sse({"type": "error", "message": "rate limit"}, DONE)', "infra error", "provider", "rate limit"),
    "an outage on the way": (
        'sse({"type": "step_failed", "error": "Service Unavailable"}, DONE | {"text": "", "tool_calls": ["refund"]})',
        "infra error",
        "route",
        "error of a step",
    ),
    "an unclear delta": ('sse({"type": "draft", "delta": "o"}, DONE)', "infra error", "agent", "the option `reply`"),
    "an unclear error": ('sse({"tool": "find", "error": "none"}, DONE)', "infra error", "agent", "may or may not"),
    "an abort": ('sse({"delta": "o"}, {"type": "aborted"}, DONE)', "infra error", "agent", "may tell of a failure"),
    "unread text": ('sse({"token": "ok"}, DONE)', "infra error", "agent", "has no text"),
    "a code inside": ('says({"error": {"code": 503}})', "infra error", "provider", "503"),
    "a status inside": ('says({"error": {"status": 429}})', "infra error", "provider", "429"),
    "a message beside": ('says({"error": True, "message": "Rate limit"})', "infra error", "provider", "Rate limit"),
    "its own 500 inside": ('says({"error": "Oops", "status": 500}, status=500)', "fail", "agent", "Oops"),
    "a chat that broke": ('says({"choices": [{"finish_reason": "error"}]})', "infra error", "agent", "broke down"),
    "202": ('says({"text": "Queued."}, status=202)', "infra error", "agent", "202"),
    "queued": ('says({"text": "", "status": "queued"})', "infra error", "agent", "in place of an answer"),
    "only a model": ('says({"text": "", "usage": {"model": "m"}})', "infra error", "agent", "or usd, beside model"),
    "a key in pieces": ("sse(*PIECES)", "infra error", "agent", '[{"delta": "…"}, {"delta": "…"}]'),
    "pieces as text": ('says(json.loads(sse(*PIECES))["body"], status=502)', "infra error", "connection", "2 events"),
    "a hang": ("says(hang=True)", "fail", "timeout", "used up"),
}


def test_whose_failure_it_is(project, server):
    prompts = ", ".join(f"{name!r}: {prompt}" for name, (prompt, *_) in ENDINGS.items())
    project.evals(
        PRELUDE
        + f"""
    agent = http_agent(URL + "/chat?key=hidden", headers=AUTH)
    for name, prompt in {{{prompts}}}.items():

        @evaluate(name, agent=agent, timeout="1s" if name == "a hang" else "1m")
        async def _(c, prompt=prompt):
            expect(await c.send(prompt)).not_.to_have_called("refund")

    @evaluate("no usage reported", agent=agent)
    async def _(c):
        expect(await c.send(says({{"text": "ok", "tool_calls": [], "usage": {{}}}}))).to_stay_within(tokens=5)

    READERS = {{"raises": lambda data: data["answer"], "finds nothing": lambda data: data.get("answer")}}
    for name, reply in READERS.items():

        @evaluate(name, agent=http_agent(URL, headers=AUTH, reply=reply))
        async def _(c):
            expect(await c.send(says({{"said": "ok"}}))).not_.to_contain("sorry")
    """
    )
    result = project.run("run", "--json", "--concurrency", 1)
    expected = {name: ending for name, (_, *ending) in ENDINGS.items()}
    expected["no usage reported"] = ["infra error", "evidence", 'Give its reply "usage"']
    expected["raises"] = ["infra error", "agent", "KeyError"]
    expected["finds nothing"] = ["infra error", "agent", 'given {"said": "ok"}']
    for name, [attempt] in by_name(result).items():
        outcome, cause, words = expected.pop(name)
        assert (attempt["outcome"], attempt["error"]["cause"]) == (outcome, cause), (name, attempt)
        assert words in attempt["error"]["message"], name
        assert TOKEN[:11] not in attempt["error"]["message"], name
    assert not expected
    assert len(server.requests) == len(ENDINGS) + 3, "nothing is sent twice, and no redirect is followed"
    assert "hidden" not in result.out


def test_a_missing_key_a_wrong_key_and_no_server_stop_the_run(project, server):
    project.evals(
        PRELUDE
        + """
    @evaluate("asks", agent=http_agent(URL, headers=AUTH), runs=5, timeout="0.2s" if "DOWN" in os.environ else "1m")
    async def _(c):
        assert await c.send("hi")
    """
    )
    assert "AGENT_TOKEN is not set" in project.run("run", env={"AGENT_TOKEN": ""}, code=2).err
    result = project.run("run", "--concurrency", 1, env={"AGENT_TOKEN": "wrong-0123456789"}, code=3)
    assert "no such key: Bearer [masked]" in result.out + result.err and len(server.requests) == 1
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        env = {"AGENT_URL": f"http://127.0.0.1:{unused.getsockname()[1]}", "FAIRTRIAL_PATIENCE": "0.5s", "DOWN": "1"}
        first, *others = project.run("run", "--json", "--concurrency", 1, env=env, code=3).attempts
    assert (first["outcome"], first["error"]["cause"]) == ("infra error", "connection")
    assert not any(each["outcome"] in ("fail", "infra error") for each in others)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"url": "localhost:8000"}, "http or https"),
        ({"url": "http://me:pw@localhost"}, "no user name"),
        ({"headers": {"Authorization": "Bearer Secret(variable='T')"}}, 'prefix="Bearer "'),
        ({"headers": {"X-Key": None}}, "must be a string or secret"),
        ({"headers": {"X Key": "a"}}, "no header"),
        ({"reply": "answer"}, "reply must be a function"),
        ({"version": 2}, "version must be text"),
    ],
)
def test_bad_arguments(arguments, words):
    from fairtrial.agents import http_agent
    from fairtrial.core.errors import UsageError

    with pytest.raises(UsageError, match=words):
        http_agent(**{"url": "http://localhost"} | arguments)


def test_only_an_agent_with_a_version_is_reused(project, server):
    project.evals("""
    @evaluate("greets")
    async def _(c):
        expect(await c.send("hello")).to_equal("hi")
    """)
    for name, version in (("pinned", '"v1"'), ("moving", "None")):
        options = (
            f'headers={{"Authorization": secret("AGENT_TOKEN", prefix="Bearer "), "X-Plan": "a"}}, version={version}'
        )
        agent = f'http_agent(os.environ["AGENT_URL"], {options})'
        project.source(f"experiments/live/{name}.py", f"experiment = Experiment(agent={agent})")
    project.run("exp", "live", code=0)
    project.run("exp", "live", code=0)
    assert len(server.requests) == 3
    project.run("regrade", "latest", env={"AGENT_TOKEN": ""}, code=0)
    project.edit("experiments/live/pinned.py", '"X-Plan": "a"', '"X-Plan": "b"')
    plan = project.run("exp", "live", "--dry", code=0).out
    assert "may have been deployed again" in plan and "changed: experiments/live/pinned.py" in plan, plan
    assert len(server.requests) == 3


def test_in_typescript(project, server):
    project.ts_evals("""
    import { httpAgent } from 'fairtrial'

    const headers = { Authorization: secret('AGENT_TOKEN', { prefix: 'Bearer ' }) }
    const url = process.env.AGENT_URL as string

    evaluate('the protocol', { agent: httpAgent(url, { headers }) }, async (c) => {
      expect(await c.send('hello')).toEqual('hi')
    })

    const own = httpAgent(url, {
      headers,
      request: (body, ctx) => ({ ask: body.prompt, n: ctx.n, thread: body.session_id }),
      reply: async (data) => ({
        text: `${data.text} ${data.output.body.n}`,
        toolCalls: [{ name: 'greet', output: { ok: 1 } }],
      }),
    })
    evaluate('a format of its own', { agent: own }, async (c) => {
      const turn = await c.send('hello')
      expect(turn).toEqual('hi 1')
      expect(turn).toHaveCalled('greet')
      expect(turn).not.toHaveCalled('refund')
    })

    evaluate('a wrong reading', { agent: httpAgent(url, { headers, reply: (data) => data.answer }) }, async (c) => {
      expect(await c.send('hello')).not.toContain('sorry')
    })
    """)
    result = project.run("run", "--json")
    assert result.outcomes == ["pass", "pass", "infra error"], result
    assert "returned nothing" in result.attempts[2]["error"]["message"]
