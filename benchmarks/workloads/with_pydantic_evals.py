import asyncio
import os

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains

SLEEP = float(os.environ["SLEEP"])


async def echo(prompt):
    if SLEEP:
        await asyncio.sleep(SLEEP)
    return prompt


texts = [f"case {n}" for n in range(int(os.environ["COUNT"]))]
dataset = Dataset(name="echoes", cases=[Case(name=text, inputs=text, evaluators=[Contains(text)]) for text in texts])
report = dataset.evaluate_sync(echo, max_concurrency=int(os.environ["AT_ONCE"]), progress=False)
assert report.averages().assertions == 1
