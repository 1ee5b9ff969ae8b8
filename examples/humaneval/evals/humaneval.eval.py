"""OpenAI's HumanEval (MIT licence). Set HUMANEVAL to the path of HumanEval.jsonl.gz."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairtrial import Context, evaluate, expect, load_cases
from fairtrial.agents import AgentContext, reference

if "HUMANEVAL" not in os.environ:
    raise SystemExit("Set HUMANEVAL to the path of HumanEval.jsonl.gz.")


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

    # The tests arrive only now. They end by printing a word that no early exit(0) can know.
    finished = secrets.token_hex(8)
    code = await c.read_file("solution.py") or ""
    tests = f"{code}\n\n{case['test']}\n\ncheck({case['entry_point']})\nprint({finished!r})\n"
    await c.write_file("check.py", tests)
    result = await c.exec("python3 -I check.py", timeout=3)
    expect.require(result).to_succeed()
    expect(result.stdout, "the tests ran to their end").to_contain(finished)
