"""OpenAI's HumanEval (MIT licence). Set HUMANEVAL to the path of HumanEval.jsonl.gz."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairtrial import Context, evaluate, expect, load_cases
from fairtrial.agents import AgentContext, reference

if "HUMANEVAL" not in os.environ:
    raise SystemExit("Set HUMANEVAL to the path of HumanEval.jsonl.gz.")

# A case's "test" defines check(), which may use other functions of its prompt.
TEST = """
import unittest
from solution import *

{test}

class Solution(unittest.TestCase):
    def test_check(self):
        check({entry_point})
"""


async def solution(prompt: str, ctx: AgentContext) -> None:
    await ctx.write_file("solution.py", ctx.case["prompt"] + ctx.case["canonical_solution"])


@evaluate(
    "completes the function",
    agent=reference(),
    cases=load_cases(Path(os.environ["HUMANEVAL"]).absolute(), key="task_id"),
    reference=solution,
)
async def completes(c: Context, case: Mapping[str, Any]) -> None:
    await c.write_file("solution.py", case["prompt"])
    await c.send(f"Complete the function {case['entry_point']} in solution.py.")

    tests = {"test_solution.py": TEST.format(**case)}
    expect(await c.run_tests("python3 -m unittest", files=tests, timeout=5)).to_pass()
