"""LangGraph and Pydantic AI, with the real libraries and their own clients. The evaluations are in frameworks/."""

from contextlib import closing
from pathlib import Path

import pytest
from support.prompted_model import PromptedModel

SOURCES = Path(__file__).with_name("frameworks")


@pytest.fixture
def shop(project):
    project.write("shop.py", (SOURCES / "shop.py.txt").read_text())
    with closing(PromptedModel()) as server:
        project.env |= server.env
        yield server


def endings(evaluation):
    """The outcome, the cause and the tokens of its attempts, by agent."""
    found = []
    for cell in evaluation["cells"]:
        [attempt] = cell["attempts"]
        tokens = sum(count for name, count in attempt["usage"].items() if name.endswith("Tokens"))
        found.append((attempt["outcome"], attempt["error"]["cause"], tokens))
    return found


def test_calls_usage_and_endings_read_the_same_in_both(project, shop):
    for name in ("both", "graphs", "pydantic", "guards", "configs", "mixed"):
        project.write(f"evals/{name}.eval.py", (SOURCES / f"{name}.eval.py.txt").read_text())
    result = project.run("run", "--json", "--concurrency", 4, env={"FAIRTRIAL_RETRIES": "0"})
    assert result.out, result
    evaluations = {name.rpartition("› ")[2]: each for name, each in result.evaluations.items()}

    expected = {
        "crashes": ("fail", "agent", 220),
        "overflows": ("fail", "agent", 110),
        "asks wrongly": ("fail", "agent", 110),
        "sleeps": ("fail", "timeout", 220),
        "meets an outage": ("infra error", "provider", 110),
        "hides an outage": ("infra error", "provider", 330),
        "meets silence": ("infra error", "provider", 110),
        "rules that do not": ("infra error", "environment", 110),
    }
    found = {name: endings(evaluations.pop(name)) for name in expected}
    loops = endings(evaluations.pop("loops"))
    assert endings(evaluations.pop("a tool reports")) == [("infra error", "reported", 110)]
    assert endings(evaluations.pop("ignores the answer")) == [("infra error", "evidence", 110)]
    assert endings(evaluations.pop("a thread of its own")) == [("infra error", "setup", 0)]
    assert endings(evaluations.pop("a mistake in an option")) == [("infra error", "setup", 0)] * 7
    assert endings(evaluations.pop("a tool is cut off")) == [("infra error", "route", 220)] * 3
    assert endings(evaluations.pop("a yes taken back")) == [("infra error", "agent", 110)] * 2

    attempts = [(name, one) for name, each in evaluations.items() for cell in each["cells"] for one in cell["attempts"]]
    wrong = [
        f"{name}: {one.get('error')} {one['assertions'][-1:]}" for name, one in attempts if one["outcome"] != "pass"
    ]
    assert not wrong, "\n".join(wrong)
    assert len(attempts) > 50
    assert found == {name: [ending] * 2 for name, ending in expected.items()}
    # Each framework has its own limit: 50 requests, and the graph's 30 steps.
    assert loops == [("fail", "agent", 5500), ("fail", "agent", 1100)]


def test_a_budget_stops_a_loop_in_mid_turn(project, shop):
    project.evals("""
        from shop import BOTH, script

        @evaluate("loops", agent=BOTH)
        async def _(c):
            assert (await c.send(script([["lookup", {"order": "A1"}]]))).text
    """)
    result = project.run("run", "--json", "--max-tokens", 1000, "--concurrency", 2, code=3)
    [run] = result.json["runs"]
    assert (run["stoppedBy"], result.outcomes) == ("budget", ["cancelled"] * 2)
    assert 10 <= len(shop.requests) <= 11


def test_a_thread_without_context_leaves_calls_unknown_and_a_rejected_key_stops_the_run(project, shop):
    project.evals("""
        from concurrent.futures import ThreadPoolExecutor
        from langgraph.graph import START, MessagesState, StateGraph
        from shop import BOTH, MODEL, llm, pai, script

        def in_a_thread(name, work):
            def node(state, config):
                ThreadPoolExecutor().submit(work, state["messages"][-1].text, config).result()

            @evaluate(name, agent=langgraph(StateGraph(MessagesState).add_node(node).add_edge(START, "node")))
            async def _(c):
                expect(await c.send(script("done"))).not_.to_have_called("refund")

        in_a_thread("1 with the config", llm.invoke)
        in_a_thread("2 without", lambda prompt, config: llm.invoke(prompt))
        in_a_thread("3 Pydantic AI", lambda prompt, config: pai.Agent(MODEL).run_sync(prompt))

        @evaluate("4 locked out", agent=BOTH[1], runs=9)
        async def _(c):
            assert (await c.send(script({"status": 401}))).text
    """)
    result = project.run("run", "--json", "--concurrency", 1, code=3)
    causes = [(each.get("error") or {}).get("cause") for each in result.attempts[:4]]
    assert causes == [None, "evidence", "evidence", "provider"]
    assert len(shop.requests) == 4
