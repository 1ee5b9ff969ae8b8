"""How an agent's settings are laid over those that an environment has, in each format."""

import json
import tomllib

from support import needs


def test_settings_merge_by_key_and_join_their_lists(boxed):
    boxed.write("evals/agent.py", (needs.REPO / "tests/support/acp_agent.py").read_bytes())
    boxed.evals("""
        theirs = {
            "agent.py": Path("agent.py"),
            "~/a.json": '\\ufeff{\\r\\n// A comment.\\r\\n"deny": ["a", "b"], "x": {"args": ["1"], "own": "café"},}',
            "~/a.toml": 'deny = ["a"]\\n[x]\\nown = 1\\nboth = 1',
            "~/a.md": "Theirs.",
        }
        ours = {
            "~/a.json": '{"deny": ["b", "c"], "x": {"args": ["2"]}}',
            "~/a.toml": 'deny = ["c"]\\n[x]\\nboth = 2',
            "~/a.md": "Ours.",
        }
        agent = acp(["python3", "agent.py", "talks of errors"], files=ours)

        @evaluate("merged", agent=agent, environment=Environment("e", files=theirs))
        async def _(c):
            expect(await c.send("go")).to_contain("Error handling")
            for path in ours:
                c.observe(path, await c.read_file(path))
    """)
    [attempt] = boxed.run("run", "--json", code=0).attempts
    files = attempt["observations"]
    assert json.loads(files["~/a.json"]) == {"deny": ["a", "b", "c"], "x": {"args": ["2"], "own": "café"}}
    assert tomllib.loads(files["~/a.toml"]) == {"deny": ["a", "c"], "x": {"own": 1, "both": 2}}
    assert files["~/a.md"] == "Theirs.\n\nOurs."
