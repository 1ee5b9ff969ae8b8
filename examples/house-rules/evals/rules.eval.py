from evals.simulated import agent

from fairtrial import Compare, Context, Environment, evaluate, expect, group, until_decided

plain = Environment("plain", files={"price.py": ""})
guided = plain.extend("guided", rules="Every function gets a test.")

TEST = """
import unittest
from price import total

class Total(unittest.TestCase):
    def test_adds_up(self):
        self.assertEqual(total([2, 3, 5]), 10)
"""

with group("rules", agent=agent, gate=False):

    @evaluate(
        "writes a test", compare=Compare(control=plain, variants=[guided], min_lift=0.2), runs=until_decided(max=20)
    )
    async def writes_a_test(c: Context) -> None:
        turn = await c.send("Add total(prices) to price.py.")
        expect.require(turn).to_have_changed("test_*.py")
        expect(await c.run_tests("python3 -m unittest")).to_pass()

    @evaluate("still adds the function", compare=Compare(control=plain, variants=[guided]), runs=6)
    async def adds_the_function(c: Context) -> None:
        await c.send("Add total(prices) to price.py.")
        expect(await c.run_tests("python3 -m unittest test_total", files={"test_total.py": TEST})).to_pass()
