"""A judge needs no model SDK, and asks in a way that every provider takes."""

import ast
from contextlib import closing

from support import needs
from support.trouble import Refuse, Say, TroubledModel, attempts_by_name

SDKS = {"openai", "anthropic", "google", "pydantic_ai", "langchain", "langchain_core", "langgraph", "litellm"}
ADAPTERS = {"frameworks", "_pydantic_ai.py", "_langgraph.py"}
JUDGES = [
    "anthropic:claude-sonnet-5",
    "openrouter:anthropic/claude-sonnet-5.5",
    "google:gemini-3.8-flash",
    "openai:local",
]


def test_only_the_adapters_import_a_model_sdk():
    importing = set()
    for path in (needs.REPO / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [node.module or ""]
            if any(name.partition(".")[0] in SDKS for name in names):
                importing.add(path.parent.name if path.parent.name == "frameworks" else path.name)
    assert importing
    assert importing <= ADAPTERS


def test_no_judge_is_forced_to_a_tool_and_a_local_server_needs_no_key(project):
    def script(seen):
        if {"tool_choice", "toolConfig"} & seen.body.keys():
            return Refuse(400, {"message": "A forced tool choice is not supported by this model."})
        if seen.number == 0:
            return Say("Let me think.")
        return Say(call=("final_result", {"reason": "It is.", "passed": True}))

    project.evals(f"""
        def judged(n, judge):
            @evaluate(judge, agent=function(echo), judge=judge)
            async def _(c):
                await c.send("go")
                assert await c.judge(f"SCRIPT:judge.{{n}}")

        for n, judge in enumerate({JUDGES}):
            judged(n, judge)
    """)
    with closing(TroubledModel()) as server:
        server.scripts["judge"] = script
        project.env = server.env
        del project.env["OPENAI_API_KEY"]
        attempts = attempts_by_name(project.run("run", "--json", code=0))
    assert [attempts[judge]["judgeUsage"]["inputTokens"] for judge in JUDGES] == [160] * 4
    assert len(server.seen("judge.1")) == 2
    assert not any("authorization" in seen.headers for seen in server.seen("judge.3"))
