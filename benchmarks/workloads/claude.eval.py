from fairtrial import evaluate, expect
from fairtrial.agents import claude_code


@evaluate("writes", agent=claude_code("claude-sonnet-5"), runs=20, egress="deny-all")
async def writes(c):
    expect(await c.send("Write a file.")).to_have_changed("new.txt")
