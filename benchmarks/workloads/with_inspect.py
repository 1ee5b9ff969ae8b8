import asyncio
import os
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

COUNT, SLEEP, SANDBOXED = int(os.environ["COUNT"]), float(os.environ.get("SLEEP", 0)), "sandboxed" in sys.argv


@solver
def agent():
    async def solve(state, generate):
        text = state.input_text
        if SLEEP:
            await asyncio.sleep(SLEEP)
        if SANDBOXED:
            text = (await sandbox().exec(["sh", "-c", "cp input.txt output.txt && cat output.txt"])).stdout
        state.output = ModelOutput.from_content("none", text)
        return state

    return solve


if SANDBOXED:
    samples = [Sample(input="Copy the file.", target="hello", files={"input.txt": "hello"}) for _ in range(COUNT)]
else:
    samples = [Sample(input=f"case {n}", target=f"case {n}") for n in range(COUNT)]
task = Task(dataset=samples, solver=agent(), scorer=includes(), sandbox="local" if SANDBOXED else None)
[log] = eval(task, model="mockllm/model", display="none", max_samples=int(os.environ["AT_ONCE"]))
assert log.results.scores[0].metrics["accuracy"].value == 1
