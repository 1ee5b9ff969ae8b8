import os
from pathlib import Path

from fairtrial import Environment, evaluate, expect
from fairtrial.agents import function

TURNS = int(os.environ["TURNS"])
# Each turn runs this shell line, with $N as its number. With none, the agent stays in this process.
LINE = os.environ.get("LINE")
CHANGED = os.environ.get("CHANGED")


async def agent(prompt, ctx):
    if LINE:
        assert await ctx.exec(LINE, env={"N": prompt})
    return prompt


environment = Environment("files", files={".": Path("fixture")} if Path("evals/fixture").exists() else {})


@evaluate("edits", agent=function(agent), environment=environment, timeout="30m")
async def edits(c):
    for n in range(1, TURNS + 1):
        turn = await c.send(str(n))
        expect(turn).to_equal(str(n))
        if CHANGED:
            expect(turn).to_have_changed(CHANGED)
            assert not turn.diff.incomplete
