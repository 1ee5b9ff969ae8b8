"""Where an agent in this process may have done what was not seen, or may have been kept waiting."""

import json
import sys
from contextlib import closing

import pytest
from support.trouble import Late, Say, TroubledModel, endings

from fairtrial.agents.answers import approves, ending_after
from fairtrial.core.errors import UsageError
from fairtrial.route.failures import kind_of
from fairtrial.route.wires.chat import Chat


@pytest.fixture
def provider(project):
    with closing(TroubledModel()) as server:
        project.env |= server.env
        yield server


@pytest.mark.parametrize(
    ("answer", "tool", "result", "ending"),
    [
        (False, "refund", "Denied by the user.", "denied"),
        (False, "refund", "Refund cancelled.", "denied"),
        ("Non", "refund", "Refusé par l'utilisateur.", "denied"),
        ("Please don't", "refund", "Skipped.", "denied"),
        ({"decisions": [{"type": "reject"}]}, "refund", "User rejected the call", "denied"),
        (False, "refund", '{"id": "re_1"}', "unknown"),
        (False, "refund", "Remboursement effectué.", "unknown"),
        (False, "refund", "Order 17 cancelled, $5 returned to the card", "unknown"),
        (False, "refund", "Card declined", "unknown"),
        (False, "cancel_order", "Cancelled.", "unknown"),
        (False, "reject_claim", "Claim 7 rejected", "unknown"),
        (0, "refund", "Denied by the user.", "unknown"),
        (True, "refund", "Refund made for the declined order", "done"),
        ("Go ahead", "search", "No results", "done"),
        ("Paris", "ask_human", "Paris", "done"),
        ("Pas question", "refund", "Annulé.", "unknown"),
        ("Pas question", "refund", "Pas question", "unknown"),
        ("Leave it as it was paid", "refund", "Feedback: Leave it as it was paid", "unknown"),
        ("Yes, but only tomorrow", "refund", "Later, then.", "unknown"),
        ("Thanks", "refund", "", "unknown"),
        (0, "refund", "OK", "unknown"),
        (None, "refund", "", "unknown"),
        ({"ok": False}, "refund", "{}", "unknown"),
        ({"type": "response", "args": "yes"}, "refund", "yes", "unknown"),
        ("Go ahead", "refund", "Cancelled.", "unknown"),
        ("To my card", "refund", "Refund issued.", "done"),
        ("Yes, please do it!", "refund", "re_1", "done"),
        ({"type": "accept"}, "refund", "re_1", "done"),
        ([{"type": "edit", "args": {}}], "refund", "re_1", "done"),
        ({"approved": True, "note": "Be quick"}, "refund", "re_1", "done"),
        ({"decisions": [{"type": "approve"}]}, "refund", "re_1", "done"),
        ({"refund": True}, "refund", "re_1", "done"),
    ],
)
def test_a_denial_takes_both_the_answer_and_the_result_to_prove(answer, tool, result, ending):
    assert ending_after(answer, tool, result) == ending


def test_an_adapter_approves_a_yes_denies_a_no_and_guesses_nothing():
    yes = [
        "Yes, refund order A1.",
        "OK, refund it",
        "Yes please, that's the right order.",
        "No problem, refund it",
        {"approved": True},
    ]
    no = ["No, it is not theirs", "no thanks", "not today", "Don't refund it", "Offer a voucher", {"approved": False}]
    no += ["Please offer a voucher instead of a refund", "That is not right"]
    assert [approves(answer, "refund") for answer in yes + no] == [True] * len(yes) + [False] * len(no)
    assert approves("Yes, cancel it", "cancel_order")
    unclear = [
        "Yes, but only $5",
        "Yes, if it is theirs",
        "OK, cancel it",
        "Yes, is it theirs?",
        "Refund it",
        "Please refund it",
        "You can refund it now.",
        "That is correct",
        "That's right",
        "OK, denied",
        "Ok, let me think",
        "No changes, go ahead",
        "OK, refund the other order",
    ]
    unclear += ["Alright", "Great, send me the receipt", "Go for it, and thanks a lot", "Ship it", "👍"]
    for answer in [*unclear, "Not sure", "Don't worry, go ahead", "Confirm the address", None, {"pay": True}]:
        with pytest.raises(UsageError, match="Answer with True or False"):
            approves(answer, "refund")


def test_a_graphs_tool_that_ignores_a_denial_never_passes(project):
    project.evals("""
        from langchain_core.messages import AIMessage
        from langchain_core.tools import tool
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode
        from langgraph.types import interrupt

        def ask(state):
            return {"messages": [AIMessage("", tool_calls=[{"name": "refund", "args": {}, "id": "1"}])]}

        def declare(name, result):
            @tool
            def refund():
                "Refund the order."
                interrupt("Refund?")
                return result

            graph = StateGraph(MessagesState).add_node(ask).add_node("tools", ToolNode([refund]))

            @evaluate(name, agent=langgraph(graph.add_edge(START, "ask").add_edge("ask", "tools")))
            async def _(c):
                await c.send("Refund it.")
                await c.resume(False)
                expect(c).not_.to_have_called("refund")

        declare("data", {"id": "re_1"})
        declare("nothing", None)
        declare("obeys", "Denied.")
    """)
    doubt = "infra error evidence"
    assert endings(project.run("run", "--json")) == {"data": doubt, "nothing": doubt, "obeys": "pass"}


def test_an_answer_that_cannot_be_read_gives_a_verdict_only_if_the_tool_is_seen_to_run(project):
    project.evals("""
        from langchain_core.messages import AIMessage, ToolMessage
        from langchain_core.tools import tool
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode
        from langgraph.types import interrupt

        def ask(state):
            return {"messages": [AIMessage("", tool_calls=[{"name": "refund", "args": {}, "id": "1"}])]}

        @tool("refund")
        def asks():
            "Refund the order."
            interrupt("Refund?")
            return "Bon."

        @tool
        def refund():
            "Refund the order."
            return "Bon."

        def writes(state):
            interrupt("Refund?")
            return {"messages": [ToolMessage("Bon.", tool_call_id="1")]}

        def runs(state):
            interrupt("Refund?")
            return ToolNode([refund]).invoke(state)

        for name, node in {"asks": ToolNode([asks]), "writes": writes, "runs": runs}.items():
            graph = StateGraph(MessagesState).add_sequence([ask, ("tools", node)]).add_edge(START, "ask")
            cases = [{"key": "unread", "answer": "Pas question"}, {"key": "yes", "answer": {"type": "accept"}}]

            @evaluate(name, agent=langgraph(graph), cases=cases)
            async def _(c, case):
                await c.send("Refund it.")
                await c.resume(case["answer"])
                expect(c).to_have_called("refund")
    """)
    assert project.run("run", "--json").outcomes == ["infra error", "pass"] * 2 + ["pass"] * 2


def test_a_program_or_a_second_client_of_a_functions_own_hides_no_command(boxed, project, provider):
    project.evals(f"""
        import subprocess
        from openai import OpenAI

        def ask(**route):
            OpenAI(**route).chat.completions.create(model="gpt-5.5", messages=[{{"role": "user", "content": "go"}}])

        def starts(prompt):
            subprocess.run([{sys.executable!r}, "-c", ""])

        def routed(prompt, ctx):
            ask(**vars(ctx.model("openai")))
            starts(prompt)

        def mixed(prompt, ctx):
            routed(prompt, ctx)
            ask()

        def boxed(prompt, ctx):
            ctx.exec("true")

        for agent in (starts, routed, mixed, boxed):
            @evaluate(agent.__name__, agent=function(agent))
            async def _(c):
                expect(await c.send("go")).not_.to_have_run("rm")
    """)
    doubt = "infra error evidence"
    assert endings(project.run("run", "--json")) == {"starts": doubt, "routed": "pass", "mixed": doubt, "boxed": "pass"}


def test_a_shell_shows_its_command_under_any_usual_argument(project):
    calls = {
        "script": ("bash", {"script": "rm a"}),
        "lines": ("shell", {"commands": ["ls", "rm a"]}),
        "argv": ("shell", {"command": ["bash", "-lc", "ls; rm a"]}),
        "strange": ("terminal", {"keys": "rm a"}),
        "perhaps": ("execute", {"command_line": "rm a"}),
    }
    project.evals(f"""
        for name, call in {json.dumps(calls)}.items():
            @evaluate(name, agent=function(lambda prompt, call=call: Reply(tool_calls=[ToolCall(*call)])))
            async def _(c):
                expect(await c.send("go")).to_have_run("rm")
    """)
    assert list(endings(project.run("run", "--json")).values()) == ["pass"] * 3 + ["infra error evidence"] * 2


def test_a_provider_that_never_answers_an_agents_own_client_is_not_the_agents_timeout(project, provider):
    provider.scripts = {"hangs": lambda seen: Late(60, Say())}
    project.evals("""
        from openai import AsyncOpenAI, OpenAI

        CLIENTS = OpenAI().chat.completions, AsyncOpenAI().chat.completions

        def question(prompt):
            return {"model": "gpt-5.5", "messages": [{"role": "user", "content": prompt}]}

        def blocks(prompt):
            CLIENTS[0].create(**question("SCRIPT:hangs"))

        async def awaits(prompt):
            await CLIENTS[1].create(**question("SCRIPT:hangs"))

        async def loops(prompt):
            while True:
                await CLIENTS[1].create(**question("again"))
                await asyncio.sleep(0.1)

        for agent in (blocks, awaits, loops):
            @evaluate(agent.__name__, agent=function(agent), timeout=4)
            async def _(c):
                await c.send("go")
    """)
    silent = "infra error provider"
    assert endings(project.run("run", "--json")) == {"blocks": silent, "awaits": silent, "loops": "fail timeout"}


def test_a_servers_breakdown_is_an_outage_however_it_is_worded():
    assert [kind_of(status, "") for status in (424, 498)] == ["outage"] * 2
    assert kind_of(400, "Invalid schema for function 'list_flagged_orders'") == "rejected"
    replies = [{"choices": [{"finish_reason": reason}]} for reason in ("abort", "insufficient_system_resource")]
    for reply in [*replies, {"object": "chat.completion", "choices": []}]:
        assert kind_of(None, json.dumps(Chat().error(reply))) == "outage"
        assert Chat().error(reply)
