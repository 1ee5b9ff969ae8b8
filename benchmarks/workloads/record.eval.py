import asyncio
from pathlib import Path

from fairtrial import Environment, evaluate, expect
from fairtrial.agents import claude_code

source = b"".join(file.read_bytes() for file in sorted(Path(asyncio.__file__).parent.glob("*.py")))
environment = Environment("source", files={"source.txt": source})


@evaluate("reads", agent=claude_code("claude-sonnet-5"), environment=environment, egress="deny-all")
async def reads(c):
    expect(await c.send("Read source.txt.")).to_have_called("shell", times=99)
