"""Streams that spell out the key or end with no finish reason, and calls that hang or are refused beside others."""

import json

from support.model import KEY
from support.trouble import Events, Late, Say, endings, evaluations, holds_key

from fairtrial.route.exchange import Exchange
from fairtrial.route.provider import provider
from fairtrial.route.requests import Request
from fairtrial.route.side_calls import is_left_behind
from fairtrial.route.wires.base import Answer
from fairtrial.route.wires.chat import Chat

PROVIDERS = "infra error provider"
IN_DOUBT = "infra error route"
CHUNK = {"id": "1", "created": 1, "model": "m", "object": "chat.completion.chunk"}
USAGE = CHUNK | {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}}


def delta(**fields):
    return CHUNK | {"choices": [{"index": 0, "delta": {"role": "assistant", **fields}}]}


def bare(text, *more):
    return Events([delta(content=text), *more, "[DONE]"])


def calling(arguments):
    return bare("", delta(tool_calls=[{"index": 0, "id": "1", "function": {"name": "f", "arguments": arguments}}]))


def in_turn(*steps):
    return lambda seen: steps[min(seen.number, len(steps) - 1)]


def test_a_key_in_pieces_reaches_neither_the_agent_nor_a_record(project, troubled):
    pieces = [delta(content=KEY[:9]), delta(content=KEY[9:]), USAGE]
    troubled.scripts = {"key": in_turn(bare("", *pieces)), "strange": in_turn(bare("", "?", *pieces))}
    evaluations(
        project,
        """
        @evaluate("key", agent=function(plain("chat", True)), cases=[{"key": "key"}, {"key": "strange"}])
        async def _(c, case):
            text = (await c.send(f"SCRIPT:{case['key']}")).text
            assert "[masked]" in text and os.environ["OPENAI_API_KEY"][9:] not in text
        """,
    )
    result = project.run("run", "--json", code=0)
    assert not holds_key(project, result)
    for attempt in result.attempts:
        assert KEY[9:] not in project.run("trace", attempt["id"], "--json", code=0).out


def test_a_stream_with_no_finish_reason_never_fails_the_agent_wrongly(project, troubled):
    steps = {
        "usual": [Say("first"), bare("fini"), Say()],
        "counts": [bare("first", USAGE), bare("fini"), bare("finished", USAGE)],
        "arguments": [calling('{"a'), Say()],
        "empty": [Events(["[DONE]"]), Say()],
        "messages": [Events(["[DONE]"]), Say()],
        "sometimes": [Say("first"), bare("finished")],
        "never_right": [bare("finished")],
        "never_wrong": [bare("fini")],
        "usage_wrong": [bare("no", USAGE)],
        "call_wrong": [calling('{"a": 1}')],
    }
    troubled.scripts = {name: in_turn(*each) for name, each in steps.items()}
    evaluations(
        project,
        f"""
        def declare(name):
            once = plain("messages" if name == "messages" else "chat", True)

            def agent(prompt, ctx):
                text = once(prompt, ctx)
                return once(prompt, ctx) if "first" in text else text

            @evaluate(name, agent=function(agent))
            async def _(c):
                expect(await c.send(f"SCRIPT:{{name}}")).to_contain("finished")

        for name in {json.dumps(list(steps))}:
            declare(name)
        """,
    )
    expected = dict.fromkeys(steps, "pass") | {"never_wrong": IN_DOUBT, "usage_wrong": "fail", "call_wrong": "fail"}
    assert endings(project.run("run", "--json")) == expected
    assert len(troubled.seen("never_right")) == 1
    project.edit("evals/a.eval.py", ").to_contain(", ").not_.to_contain(")
    regraded = endings(project.run("regrade", "--json"))
    assert [regraded[name] for name in ("never_right", "never_wrong")] == ["infra error replay", "pass"]
    project.edit("evals/a.eval.py", ").not_.to_contain(", ").to_contain(")
    trusting = project.run("run", "--json", env={"FAIRTRIAL_TRUST_STREAMS": "1"})
    assert endings(trusting)["never_wrong"] == "fail"


def test_a_frameworks_stream_that_ends_early_is_the_providers_failure(project, troubled):
    steps = {
        "early": [Events([delta(content="fini")])],
        "usual": [Say("first"), Events([delta(content="finished")])],
        "never": [bare("finished")],
        "counts": [bare("no", USAGE)],
        "whole": [Say("no")],
    }
    troubled.scripts = {name: in_turn(*each) for name, each in (steps | {"empty": [Events([])]}).items()}
    project.evals(f"""
        import pydantic_ai as pai
        from langchain.agents import create_agent
        from langchain_core.language_models import GenericFakeChatModel
        from langchain_openai import ChatOpenAI
        from langgraph.graph import START, MessagesState, StateGraph

        def declare(name, agent):
            @evaluate(name, agent=agent)
            async def _(c):
                turn = await c.send(f"SCRIPT:{{name}}")
                if turn.text == "first":
                    turn = await c.send("Go on.")
                expect(turn).to_contain("finished")

        async def listen(run, events):
            async for _ in events:
                pass

        class Streaming(pai.Agent):
            def run(self, **options):
                return super().run(**options, event_stream_handler=listen)

        def fake(state):
            list(GenericFakeChatModel(messages=iter(["no"])).stream("go"))

        for name in {json.dumps(list(steps))}:
            declare(f"{{name}}.graph", langgraph(create_agent(ChatOpenAI(model=name, streaming=True))))
            declare(f"{{name}}.pydantic", pydantic_ai(Streaming(f"openai-chat:{{name}}-2")))
        declare("empty", langgraph(create_agent(ChatOpenAI(model="empty", streaming=True))))
        declare("fake", langgraph(StateGraph(MessagesState).add_node(fake).add_edge(START, "fake")))
    """)
    each = {"early": IN_DOUBT, "usual": PROVIDERS, "never": "pass", "counts": "fail", "whole": "fail"}
    expected = {f"{name}.{kind}": ending for name, ending in each.items() for kind in ("graph", "pydantic")}
    result = project.run("run", "--json")
    assert endings(result) == expected | {"empty": IN_DOUBT, "fake": "fail"}, result


def test_an_agent_that_loops_beside_a_hung_call_fails_and_one_that_polls_does_not(project, troubled):
    troubled.scripts = {
        "hangs": in_turn(Late(600, Say())),
        "loops": in_turn(Say(call=("search", {"for": "it"}))),
        "polls": in_turn(Say(call=("wait_agent", {"id": 1}))),
    }
    evaluations(
        project,
        """
        import threading

        def agent(prompt, ctx):
            ask = plain("chat", False)
            ask(prompt.replace("polls", "loops"), ctx)
            threading.Thread(target=ask, args=("SCRIPT:hangs", ctx), daemon=True).start()
            while not ctx.signal.is_set():
                ask(prompt, ctx)
                time.sleep(0.05)

        asks("loops", agent, timeout=6)
        asks("polls", agent, timeout=6)
        """,
    )
    assert endings(project.run("run", "--json")) == {"loops": "fail timeout", "polls": PROVIDERS}


def test_a_hung_call_is_left_behind_only_by_steady_work_that_did_not_ask_for_it():
    def request(text, has_tools):
        tools = [{"type": "function", "function": {"name": "f"}}] * has_tools
        fields = {"messages": [{"role": "user", "content": text}], "tools": tools}
        return Request(provider("openai", "m"), Chat(), "/v1/chat/completions", {}, fields)

    def answered(at, name, **arguments):
        answer = Answer()
        answer.call(name, arguments, None)
        return Exchange(request("Go.", True), None, answer=answer, ended_at=at)

    def left_behind(exchanges, has_tools=False):
        return is_left_behind(request("Find the cheapest flight.", has_tools), 10, 100, exchanges)

    work = [answered(at, "bash", command="ls") for at in range(20, 100, 10)]
    assert left_behind(work)
    assert left_behind(work, has_tools=True)
    assert left_behind([answered(5, "bash", command="ls"), *work])
    assert not left_behind([answered(5, "bash", command="ls"), *work], has_tools=True)
    assert not left_behind([answered(5, "spawn"), *work])
    assert not left_behind([answered(5, "research", topic="the cheapest flight"), *work])
    assert not left_behind([answered(at, "bash", command="sleep 5; cat out") for at in range(20, 100, 10)])
    assert not left_behind([answered(at, "bash", command="ls") for at in range(20, 30)])
    assert not left_behind(work[::2])


def test_a_side_call_counts_only_where_the_agent_needed_it(project, troubled):
    troubled.scripts = {"ok": in_turn(Say()), "hang": in_turn(Late(60, Say())), "guard": in_turn(Late(3.5, Say("no")))}
    evaluations(
        project,
        """
        import contextlib, openai

        async def client_of(ctx):
            access = await ctx.model("openai")
            return openai.AsyncOpenAI(base_url=access.base_url, api_key=access.api_key)

        async def ask(client, script):
            said = [{"role": "user", "content": f"SCRIPT:{script}"}]
            return (await client.chat.completions.create(model=script, messages=said)).choices[0].message.content

        async def guarded(prompt, ctx):
            client = await client_of(ctx)
            await ask(client, "ok")
            guard = asyncio.create_task(ask(client, "guard"))
            await asyncio.sleep(0.2)
            main = asyncio.create_task(ask(client, "hang"))
            await guard
            main.cancel()
            return "finished"

        async def then_hangs(ctx):
            client = await client_of(ctx)
            answer = await ask(client, "ok")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ask(client, "hang"), 6)
            return answer

        async def titled(prompt, ctx):
            return await then_hangs(ctx)

        async def sorry(prompt, ctx):
            await then_hangs(ctx)
            return "Sorry."

        async def speaks(prompt, ctx):
            with contextlib.suppress(openai.NotFoundError):
                await (await client_of(ctx)).audio.speech.create(model="tts", voice="alloy", input="a")
            return "Sorry."

        for agent in (guarded, titled, sorry, speaks):
            asks(agent.__name__, agent)
        """,
    )
    result = project.run("run", "--json", "--concurrency", 4)
    assert endings(result) == {"guarded": "pass", "titled": "pass", "sorry": PROVIDERS, "speaks": IN_DOUBT}, result
