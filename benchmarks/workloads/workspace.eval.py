import os
from pathlib import Path

from fairtrial import Environment, evaluate, expect
from fairtrial.agents import command

environment = Environment("files", files={".": Path("fixture")} if Path("evals/fixture").exists() else {})


@evaluate("writes", agent=command("echo hello > new.txt"), environment=environment, runs=int(os.environ["COUNT"]))
async def writes(c):
    expect(await c.send("Write a file.")).to_have_changed("new.txt")
