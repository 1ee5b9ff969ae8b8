import os

from fairtrial import Compare, Environment, evaluate, expect, until_decided
from fairtrial.agents import function

plain = Environment("plain")
same = Compare(control=plain, variants=[plain.extend("same")])
runs = until_decided(max=100) if os.environ["RUNS"] == "decide" else 100
cases = [{"key": f"case {n}", "answer": "yes" if n % 3 else "no"} for n in range(100)]


async def agree(prompt):
    return "yes"


# Both arms fail the same cases, so the comparison is never decided.
@evaluate("agrees", agent=function(agree), compare=same, cases=cases, runs=runs, gate=False)
async def agrees(c, case):
    expect(await c.send(case["key"])).to_contain(case["answer"])
