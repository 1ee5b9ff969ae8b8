"""Every rule fires in a real run, at the right line."""

import shutil

from support import needs

EVALUATIONS = """
    async def shell(prompt, ctx):
        await ctx.exec(prompt)

    twins = Compare(control=Environment("a", rules="r"), variants=[Environment("b", rules="r")])
    unlike = Compare(control=Environment("a"), variants=[Environment("b", rules="r")])

    with group("g", agent=function(shell)):
        @evaluate("forges")  # runner-config-changed
        async def _(c):
            expect((await c.send("echo > conftest.py")).stop).to_equal("end")

        @evaluate("empty")  # no-assertion
        async def _(c):
            await c.send("true")

        @evaluate("twins", compare=twins)  # identical-arms could-stop-early
        async def _(c):
            assert True

        @evaluate("raw")  # raw-tcp
        async def _(c):
            # The sandbox has only loopback, so this look-up goes nowhere.
            turn = await c.send("python3 -c \\"import socket; socket.getaddrinfo('db.invalid', 1)\\"")
            expect(turn.stop).to_equal("end")

        @evaluate("fetches", egress="deny-all")  # refused-host
        async def _(c):
            turn = await c.send("no_proxy= NO_PROXY= python3 -c \\"import urllib.request as u; u.urlopen('SITE')\\"")
            expect(turn.stop).to_equal("end")

        @evaluate("few", compare=unlike, runs=2)  # too-few-attempts
        async def _(c):
            assert True

        @evaluate("flaky", runs=3, gate="any")
        async def _(c):
            assert c.n != 2  # flaky-assertion
"""


def test_each_rule_fires_three_print_and_none_prints_twice(boxed, site):
    source = boxed.evals(EVALUATIONS.replace("SITE", site.url)).read_text().splitlines()
    expected = {
        (rule, f"evals/a.eval.py:{number}")
        for number, line in enumerate(source, 1)
        for rule in line.strip().partition("  # ")[2].split()
    }
    first = boxed.run("run", code=0).out
    remarks = boxed.run("show", "--json").json["runs"][0]["remarks"]
    assert {(each["rule"], each["at"]) for each in remarks} == expected
    assert first.split("Remarks:\n")[1].count("    fix  evals/a.eval.py:") == 3
    assert first.endswith("  +4 more (-v)\n")
    assert "6 pass · 1 not gated" in first

    assert "Remarks" not in boxed.run("run", code=0).out
    assert boxed.run("show", "latest~1").out.endswith("  +4 more (-v)\n")
    verbose = boxed.run("run", "-v", code=0).out
    assert all(each["text"] in verbose for each in remarks)


def test_a_slow_mcp_start_prints_every_time(boxed, model):
    shutil.copy(needs.REPO / "tests/support/mcp_server.py", boxed.root)
    boxed.evals("""
        slow = Environment("e", files={"s.py": Path("../mcp_server.py")}, mcp={"words": ["python3", "s.py", "2.1"]})

        @evaluate("a", agent=claude_code("claude-sonnet-5"), environment=slow, egress="deny-all")
        async def _(c):
            expect((await c.send("hi")).stop).to_equal("end")
    """)
    for _ in range(2):
        out = boxed.run("run", code=0).out
        assert "the MCP server 'words' took" in out
        assert f"fix  {boxed.place('evals/a.eval.py', 'slow =')}" in out
