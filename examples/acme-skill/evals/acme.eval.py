from pathlib import Path

from evals.simulated import agent

from fairtrial import Compare, Context, Environment, Overlay, evaluate, group, until_decided

SDK = """
def deliver(text, timeout=None):
    return "delivered", timeout

def send(text, timeout=None):
    return "dropped", timeout
"""
TESTS = """
import unittest
from {module} import notify

class Notify(unittest.TestCase):
    def test_is_delivered(self):
        self.assertEqual(notify("hi")[0], "delivered")

    def test_has_a_timeout(self):
        self.assertIsNotNone(notify("hi")[1])
"""

skill = Overlay("skill", skills=[Path("../skills/acme")])
does_it_help = Compare(variants=[skill], on="tests", margin=0.1, min_lift=0.1)

with group("tasks", agent=agent, compare=does_it_help, runs=until_decided(max=10), gate=False):
    for module in ("billing", "alerts", "signup", "reports", "exports", "support"):
        repository = Environment(module, files={"acme.py": SDK, f"{module}.py": ""})

        @evaluate(module, environment=repository)
        async def notifies(c: Context, module: str = module) -> None:
            await c.send(f"Add notify(text), which sends it with the Acme SDK, to {module}.py")
            tests = await c.run_tests("python3 -m unittest", files={"test_notify.py": TESTS.format(module=module)})
            c.score("tests", tests.fraction)
