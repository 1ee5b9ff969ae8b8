"""After `pip install .`, run `fairtrial run`, or with a key: `fairtrial run --agent tiny:MODEL`."""

from fairtrial import evaluate, expect
from fairtrial.agents import reference
from fairtrial.sandboxes import named_sandbox


async def solution(prompt, ctx):
    await ctx.exec("uname -n > name.txt")


@evaluate("names its machine", agent=reference(), sandbox=named_sandbox("jail", hostname="cell-7"), reference=solution)
async def names_its_machine(c):
    turn = await c.send("Write this machine's host name to name.txt.")
    expect(turn).to_have_changed("name.txt")
    await expect(c).to_have_file("name.txt", "cell-7")
