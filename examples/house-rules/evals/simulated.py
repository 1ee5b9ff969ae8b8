"""A simulated agent, so that a comparison can be tried with no key. Its habits are made up."""

import random

from fairtrial.agents import AgentContext, function

TEST = """\
import unittest
from price import total

class PriceTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2]), 3)
"""


async def simulated(prompt: str, ctx: AgentContext) -> str:
    told = ctx.environment.rules + ctx.flags.get("reminder", "")
    chance = random.Random(f"{prompt} {told} {ctx.n}").random()
    await ctx.write_file("price.py", "def total(prices):\n    return sum(prices)\n")
    if chance < (0.9 if "test" in told else 0.2):
        await ctx.write_file("test_price.py", TEST)
        await ctx.exec("python3 -m unittest")
    return "I added total()."


agent = function(simulated)
