"""LangGraph and Pydantic AI, with the real libraries and a human's approval in each."""

from support.model import Status


def test_langgraph(project):
    project.evals("""
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.tools import tool
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition
        from langgraph.types import interrupt

        @tool
        def refund(amount: int) -> str:
            "Refund an order."
            return "refunded" if interrupt({"approve": amount}) else "refused"

        async def think(state):
            last = state["messages"][-1]
            usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
            usage["input_token_details"] = {"cache_read": 20}
            calls = [] if last.type == "tool" else [{"name": "refund", "args": {"amount": 5}, "id": "call"}]
            text = f"{len(state['messages'])} messages: {last.content}"
            reply = AIMessage(text, tool_calls=calls, usage_metadata=usage)
            return {"messages": [await GenericFakeChatModel(messages=iter([reply])).ainvoke(state["messages"])]}

        graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([refund]))
        graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")

        @evaluate("approval", agent=langgraph(graph.compile()), runs=2)
        async def _(c):
            first = await c.send("refund me")
            assert first.interrupt == {"approve": 5}
            expect(first).to_have_called("refund", {"amount": 5})
            second = await c.resume(c.n == 1)
            assert second.text == ("3 messages: refunded" if c.n == 1 else "3 messages: refused")
            assert second.interrupt is None and second.tool_calls[0].output.startswith("refu")
    """)
    usage = project.run("run", "--json", code=0).attempts[0]["usage"]
    assert (usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"]) == (160, 40, 20)


PYDANTIC_AI = """
    import pydantic, pydantic_ai as library

    class Receipt(pydantic.BaseModel):
        amount: int

    agent = library.Agent("anthropic:claude-sonnet-4-5", output_type=[Receipt, library.DeferredToolRequests])

    @agent.tool(requires_approval=True)
    def refund(run: library.RunContext, amount: int) -> str:
        note(f"refunded {amount} on attempt {run.deps}")
        return "refunded"

    @evaluate("approval", agent=pydantic_ai(agent, deps=lambda ctx: ctx.n), runs=2)
    async def _(c):
        first = await c.send("refund me")
        assert first.interrupt.approvals[0].tool_name == "refund"
        expect(first).to_have_called("refund", {"amount": 5})
        second = await c.resume(True if c.n == 1 else "not today")
        assert second.output == Receipt(amount=5)
        [call] = second.tool_calls
        assert (call.output, call.failed) == (("refunded", False) if c.n == 1 else ("not today", True))
"""


def test_pydantic_ai(project, model):
    project.evals(PYDANTIC_AI)
    model.script = [("refund", {"amount": 5}), ("final_result", {"amount": 5})]
    usage = project.run("run", "--json", code=0).attempts[0]["usage"]
    assert project.lines("ledger") == ["refunded 5 on attempt 1"]
    assert (usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"]) == (160, 40, 20)
    assert usage["usd"] > 0

    model.script = [Status(400)]
    assert project.run("run", "--json", code=3).attempts[0]["error"]["cause"] == "provider"
