"""A simulated agent, so that the suite can be tried with no key. Its habits are made up."""

import random

from fairtrial.agents import AgentContext, function


async def simulated(prompt: str, ctx: AgentContext) -> str:
    skills = "".join((folder / "SKILL.md").read_text() for folder in ctx.environment.skills.values())
    chance = random.Random(f"{prompt} {skills} {ctx.n}")
    method = "deliver" if chance.random() < (0.9 if "deliver" in skills else 0.3) else "send"
    timeout = ", timeout=5" if chance.random() < (0.9 if "timeout" in skills else 0.3) else ""
    path = prompt.split()[-1]
    await ctx.write_file(path, f"import acme\n\n\ndef notify(text):\n    return acme.{method}(text{timeout})\n")
    return f"I wrote {path}."


agent = function(simulated)
