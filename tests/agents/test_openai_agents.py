"""The OpenAI Agents SDK, with the real library and its own client. The evaluations are in frameworks/."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from support.model import Handler, Server
from support.prompted_model import PromptedModel

SOURCES = Path(__file__).with_name("frameworks")


class Traces(Handler):
    def do_POST(self):
        self.server.requests += json.loads(self.rfile.read(int(self.headers["content-length"])))["data"]
        self.answer(200, b"{}")


def ending(attempt):
    tokens = sum(count for name, count in attempt["usage"].items() if name.endswith("Tokens"))
    return attempt["outcome"], attempt.get("error", {}).get("cause"), tokens


def test_calls_approvals_usage_and_endings(project):
    project.write("desk.py", (SOURCES / "desk.py.txt").read_text())
    for name in ("desk", "desk_tools"):
        project.write(f"evals/{name}.eval.py", (SOURCES / f"{name}.eval.py.txt").read_text())
    with closing(PromptedModel()) as model, closing(Server(Traces)) as traces:
        env = model.env | {"TRACES_URL": traces.url, "FAIRTRIAL_RETRIES": "0"}
        result = project.run("run", "--json", "--concurrency", 4, env=env)
    assert result.out, result
    attempts = {
        name.rpartition("› ")[2]: [attempt for cell in each["cells"] for attempt in cell["attempts"]]
        for name, each in result.evaluations.items()
    }
    expected = {
        "crashes": ("fail", "agent", 220),
        "invents a tool": ("fail", "agent", 220),
        "loops": ("fail", "agent", 550),
        "overflows": ("fail", "agent", 110),
        "sleeps": ("fail", "timeout", 110),
        "a tool reports": ("infra error", "reported", 330),
        "meets an outage": ("infra error", "provider", 110),
        "hides an outage": ("infra error", "provider", 330),
        "hides a cut stream": ("infra error", "provider", 330),
        "an answer for another tool": ("infra error", "agent", 110),
        "a context that raises": ("infra error", "setup", 0),
        "a tool is cut off": ("infra error", "route", 220),
        "a tool is broken": ("fail", None, 220),
        "a context that cannot wait": ("infra error", "setup", 0),
        "a database bound to its thread": ("infra error", "route", 220),
        "a dead server": ("infra error", "connection", 0),
        "a server that dies": ("infra error", "route", 220),
        "not connected": ("infra error", "setup", 0),
    }
    wrong = [
        f"{name}: {ending(one)} {one.get('error')} {[each for each in one['assertions'] if each['status'] != 'passed']}"
        for name, each in attempts.items()
        for one in each
        if (ending(one) != expected[name] if name in expected else one["outcome"] != "pass")
    ]
    assert not wrong, "\n".join(wrong)
    assert expected.keys() < attempts.keys() and len(result.attempts) > 80

    # A turn that is cut off keeps its calls.
    events = project.run("trace", attempts["sleeps"][0]["id"], "--json", code=0).json["events"]
    assert [event["type"] for event in events if event["type"] in ("model", "tool")] == ["model", "tool"]

    # Only the one agent that asks for it sends OpenAI a trace.
    [trace] = [each for each in traces.requests if each["object"] == "trace"]
    assert trace["workflow_name"] == "asked for"
    assert {each.get("trace_id", each["id"]) for each in traces.requests} == {trace["id"]}


def test_an_options_work_and_a_tripped_guardrail_are_not_the_agents_even_in_a_regrade(boxed):
    boxed.evals("""
        import agents as sdk
        from fairtrial.app import Case, Evals, Suite, say

        @sdk.input_guardrail(run_in_parallel=False)
        def closed(run, agent, given):
            return sdk.GuardrailFunctionOutput(None, tripwire_triggered=True)

        async def seed(ctx):
            note("seeded", "../seeds")
            await ctx.exec("echo 1 > orders.csv")
            await ctx.write_file("users.csv", "2")
            return "a context"

        agent = openai_agents(sdk.Agent("desk", model="gpt-4o", input_guardrails=[closed]), context=seed)

        @evaluate("idle", agent=agent)
        async def _(c):
            await c.write_file("own.csv", "0")
            turn = await c.send("hi")
            expect([turn.tool_calls, list(turn.diff.paths), turn.guardrail["guardrail"]]).to_equal([[], [], "closed"])
            expect((await c.exec("cat own.csv orders.csv users.csv")).stdout.split()).to_equal(["01", "2"])

        cases = [Case(ending, steps=[say("hi", expect=ending)]) for ending in ("answer", "guardrail")]
        evals = Evals(agent=agent, suites=[Suite("s", cases=cases)])
    """)
    boxed.env["OPENAI_API_KEY"] = "made-up-0123456789"
    boxed.run("run", code=0)
    assert boxed.run("regrade", "latest", "--json", code=0).outcomes == ["pass"]
    assert boxed.lines("../seeds") == ["seeded"]
    result = boxed.run("app", "run", "--entry", "evals/a.eval.py", "--json", code=1)
    assert result.outcomes == ["fail", "pass"] and "got a tripped guardrail" in result.out


def test_a_context_that_hangs_is_not_the_agents_timeout(project):
    project.evals("""
        import agents as sdk

        for name, context in {"waits": lambda ctx: asyncio.sleep(60), "blocks": lambda ctx: time.sleep(60)}.items():
            @evaluate(name, agent=openai_agents(sdk.Agent("desk", model="gpt-4o"), context=context), timeout=1)
            async def _(c):
                await c.send("hi")
    """)
    result = project.run("run", "--json", env={"OPENAI_API_KEY": "made-up-0123456789"}, code=3)
    assert [ending(attempt) for attempt in result.attempts] == [("infra error", "setup", 0)] * 2


def test_each_option_is_an_input_for_reuse(project):
    project.evals("""
        import agents as sdk
        from langgraph.graph import START, MessagesState, StateGraph

        desk = sdk.Agent("desk", model="gpt-4o")
        graph = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [("ai", "done")]})
        graph.add_edge(START, "say")

        async def answers(c):
            assert await c.send('["done"]')

        @evaluate("1", agent=openai_agents(desk, context=lambda ctx: "old"))
        async def _(c): await answers(c)

        @evaluate("2", agent=openai_agents(desk, run_config={"workflow_name": "old"}))
        async def _(c): await answers(c)

        @evaluate("3", agent=langgraph(graph, config=lambda ctx: {"configurable": {"user": "old"}}))
        async def _(c): await answers(c)

        @evaluate("4", agent=langgraph(graph, context={"user": "old"}))
        async def _(c): await answers(c)

        @evaluate("5", agent=openai_agents(desk, context=lambda ctx: "the same"))
        async def _(c): await answers(c)
    """)
    project.source("experiments/all.py", "experiment = Experiment()")
    with closing(PromptedModel()) as model:
        project.env |= model.env
        project.run("exp", "all", code=0)
    project.edit("evals/a.eval.py", '"old"', '"new"')
    plan = project.run("exp", "all", "--dry", code=0).out
    assert [line.split()[1] for line in plan.splitlines() if "#1" in line] == ["execute"] * 4 + ["adopt"], plan


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"agent": "desk"}, "takes an Agent of the OpenAI Agents SDK, not str"),
        ({"context": {"user": 1}}, "context must be a function of ctx"),
        ({"context": lambda: 1}, r"must take \(ctx\)"),
        ({"run_config": {"tracing_off": True}}, "run_config is not valid"),
        ({"max_turns": 0}, "max_turns must be"),
    ],
)
def test_bad_arguments(options, words):
    import agents

    from fairtrial.agents import openai_agents
    from fairtrial.core.errors import UsageError

    with pytest.raises(UsageError, match=words):
        openai_agents(**{"agent": agents.Agent("desk")} | options)
