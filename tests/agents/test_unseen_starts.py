"""Calls that only the route sees, whose status must be told from what surrounds them."""

from contextlib import closing

from support.prompted_model import PromptedModel

EVALUATIONS = """
    import json
    from openai import AsyncOpenAI

    REFUND, OTHER = ["refund", {"order": 7}], ["refund", {"order": 8}]

    def declare(name, statuses, calls=(REFUND,), answer=None, result=None, says=None, asks="Approve?", **reply):
        async def agent(prompt, ctx):
            messages = ctx.state.setdefault("messages", [{"role": "user", "content": prompt}])
            async with AsyncOpenAI(**vars(await ctx.model("openai"))) as client:
                if not ctx.history:
                    first = await client.chat.completions.create(model="gpt-4o", messages=messages)
                    messages.append(first.choices[0].message.to_dict())
                    if asks:
                        return Reply(interrupt=asks)
                if result is None:
                    return Reply(says or "", **reply)
                for call in messages[-1]["tool_calls"]:
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
                await client.chat.completions.create(model="gpt-4o", messages=messages)
                return "finished"

        @evaluate(name, agent=function(agent))
        async def _(c):
            await c.send(json.dumps([calls, "finished"]))
            if answer is not None:
                await (c.send if isinstance(answer, str) else c.resume)(answer)
            found = ["unknown" if call.unconfirmed else call.status for turn in c.turns for call in turn.tool_calls]
            expect(found).to_equal(statuses.split())

    declare("a no as a message", "denied", answer="no", result="User denied")
    declare("a yes as a message", "done", answer="yes", result="re_1")
    declare("a no that is ignored", "unknown", answer="no", result="re_1")
    declare("not approved", "denied", answer=False, result='{"approved": false}')
    declare("a guard", "unknown", asks=None, result="Blocked by policy")
    declare("a tool's own trouble", "done", asks=None, result="Permission denied")
    declare("goes ahead", "unknown", answer=False, says="All set, you'll see $20 back")
    declare("goes ahead politely", "unknown", answer=False, says="No problem, it may not show until Monday.")
    declare("obeys", "denied", answer=False, says="Okay, I won't.")
    declare("reports none", "denied", answer=False, says="Anything else?", tool_calls=[])
    declare("approved", "done", answer=True, says="Refund issued.")
    declare("approved and vague", "unknown", answer=True, says="Thanks.")
    declare("one tool", "pending pending", [REFUND, OTHER])
    declare("one of its calls", "unknown pending", [REFUND, OTHER], asks="Refund order 8?")
    declare("two tools", "unknown unknown", [["lookup", {}], REFUND])
    declare("final answer", "done", [["final_answer", {"sum": 3}]], asks=None, output={"sum": 3})
    declare("a router", "unknown", asks=None, output={"order": 7})
"""


def test_a_routed_call_has_a_status_only_where_the_evidence_gives_one(project):
    project.evals(EVALUATIONS)
    with closing(PromptedModel()) as server:
        project.env |= server.env
        result = project.run("run", "--json")
    endings = {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}
    assert {name: each["assertions"] for name, each in endings.items() if each["outcome"] != "pass"} == {}
    assert len(endings) == 17
