import asyncio
import os

from fairtrial import evaluate, expect
from fairtrial.agents import function

SLEEP = float(os.environ["SLEEP"])


async def echo(prompt):
    if SLEEP:
        await asyncio.sleep(SLEEP)
    return prompt


@evaluate("echoes", agent=function(echo), cases=({"key": f"case {n}"} for n in range(int(os.environ["COUNT"]))))
async def echoes(c, case):
    expect(await c.send(case["key"])).to_contain(case["key"])
