"""What a graph keeps in its state is not its answer."""

GRAPHS = """
    from typing import TypedDict
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph, add_messages
    from typing import Annotated

    class State(TypedDict):
        messages: Annotated[list, add_messages]
        question: str
        docs: list
        answer: str
        summary: str

    def answering(checkpointer=None, **written):
        graph = StateGraph(State).add_node("n", lambda state: written).add_edge(START, "n").compile(checkpointer)
        return langgraph(graph, input=lambda prompt, ctx: {"question": prompt})
"""


def test_only_the_answer_is_searched_also_in_a_regrade(project):
    project.evals(
        GRAPHS
        + """
    docs = ["It is Paris."]
    for name, agent in {
        "a message": answering(docs=docs, messages=[("ai", "Lyon")]),
        "a usual key": answering(docs=docs, answer="Lyon"),
        "its only key": answering(summary="Lyon"),
        "the right answer": answering(docs=docs, answer="Paris"),
        "one key of several": answering(docs=docs, summary="Lyon"),
        "only the prompt": answering(docs=[], summary="Lyon"),
    }.items():
        @evaluate(name, agent=agent)
        async def _(c):
            expect(await c.send("Paris or Lyon?")).to_contain("Paris")

    @evaluate("silent", agent=answering(docs=docs, answer=" "))
    async def _(c):
        expect(await c.send("Paris or Lyon?")).to_be_truthy()
    """
    )
    expected = ["fail", "fail", "fail", "pass", "infra error", "fail", "fail"]
    assert project.run("run", "--json").outcomes == expected
    assert project.run("regrade", "--json").outcomes == expected


def test_the_answer_is_what_this_turn_wrote(project):
    project.evals(
        GRAPHS
        + """
    from langgraph.types import interrupt
    from pydantic import BaseModel

    class City(BaseModel):
        city: str

    def running(node, key="question"):
        graph = StateGraph(State).add_node("n", node).add_edge(START, "n")
        return langgraph(graph, input=lambda prompt, ctx: {key: prompt})

    updates = {"1": {"answer": "Approved"}, "2": {"summary": "Refused"}, "3": {}}

    @evaluate("not an earlier turn's", agent=running(lambda state: updates[state["question"]]))
    async def _(c):
        turns = [await c.send(prompt) for prompt in "1123"]
        assert [turn.text for turn in turns] == ["Approved", "Approved", "Refused", ""]
        assert not turns[3]
        expect(turns[0]).to_equal(turns[1])

    @evaluate("not the input", agent=running(lambda state: state | {"summary": "Paris"}, key="answer"))
    async def _(c):
        expect(await c.send("a draft")).to_equal("Paris")

    @evaluate("not handed back", agent=running(lambda state: state | updates[state["question"]]))
    async def _(c):
        assert [(await c.send(prompt)).text for prompt in "12"] == ["Approved", "Refused"]

    approving = StateGraph(State).add_node("n", lambda state: {"answer": "Paris"}).add_edge(START, "n")
    approving.add_node("ask", lambda state: {"summary": interrupt("Send it?")}).add_edge("n", "ask")

    @evaluate("written before an approval", agent=langgraph(approving))
    async def _(c):
        await c.send("Where?")
        expect(await c.resume("yes")).to_equal("Paris")

    @evaluate("as JSON", agent=answering(docs=[], messages=[("ai", '{"city": "Paris"}')]))
    async def _(c):
        expect(await c.send("Where?")).to_match_schema(City)

    @evaluate("not behind a blank message", agent=answering(summary="Paris", messages=[("ai", "")]))
    async def _(c):
        assert (await c.send("Where?")).text == ""

    @evaluate("a message and a key", agent=answering(answer="The SSN is 123", messages=[("ai", "One moment")]))
    async def _(c):
        expect(await c.send("Whose?")).not_.to_contain("SSN")
    """
    )
    expected = ["pass"] * 6 + ["infra error"]
    assert project.run("run", "--json").outcomes == expected
    assert project.run("regrade", "--json").outcomes == expected


def test_a_checkpointer_with_no_async_methods_is_no_crash(project):
    project.evals(
        GRAPHS
        + """
    class OnlySync(InMemorySaver):
        async def aget_tuple(self, config):
            raise NotImplementedError

    @evaluate("two turns", agent=answering(OnlySync(), answer="Paris"))
    async def _(c):
        await c.send("Where?")
        expect(await c.send("Where?")).to_equal("Paris")
    """
    )
    assert project.run("run", "--json").outcomes == ["pass"]


def test_an_unclear_answer_at_a_breakpoint_is_not_taken_for_a_yes(project):
    project.evals(
        GRAPHS
        + """
    graph = StateGraph(State).add_node("cancel_order", lambda state: {"answer": "Done."})
    graph.add_edge(START, "cancel_order")
    answers = [{"key": each} for each in ("Yes, cancel it", "No", "Hold on")]

    @evaluate("cancels", agent=langgraph(graph.compile(interrupt_before=["cancel_order"])), cases=answers)
    async def _(c, case):
        await c.send("Cancel my order.")
        expect(await c.resume(case["key"])).to_contain("Done")
    """
    )
    assert project.run("run", "--json").outcomes == ["pass", "fail", "infra error"]
