import os
from pathlib import Path

from fairtrial import Environment, evaluate, expect
from fairtrial.agents import function
from fairtrial.sandboxes import bubblewrap


async def copier(prompt, ctx):
    return (await ctx.exec("cp input.txt output.txt && cat output.txt")).stdout


environment = Environment("files", files={".": Path("fixture")})


@evaluate(
    "copies", agent=function(copier), environment=environment, sandbox=bubblewrap(), runs=int(os.environ["COUNT"])
)
async def copies(c):
    turn = await c.send("Copy the file.")
    expect(turn).to_contain("hello")
    expect(turn).to_have_changed("output.txt")
