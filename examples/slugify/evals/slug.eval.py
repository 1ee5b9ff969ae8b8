from pathlib import Path

from fairtrial import Context, Environment, evaluate, expect
from fairtrial.agents import AgentContext

blog = Environment("blog", files={".": Path("fixtures/blog")})

TASK = """\
Post addresses break when a title has punctuation or accents. Fix slugify() in slug.py so that it gives
only lowercase ASCII letters and digits, with single hyphens between words. Accented letters lose their
accents. Run the tests with `python3 -m unittest`."""

FIXED = """\
import re
import unicodedata


def slugify(title):
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))
"""


async def solution(prompt: str, ctx: AgentContext) -> str:
    await ctx.write_file("slug.py", FIXED)
    await ctx.exec("python3 -m unittest")
    return "slugify() now drops punctuation and accents."


@evaluate("fixes slugs for punctuation and accents", environment=blog, reference=solution)
async def fixes_slugs(c: Context) -> None:
    turn = await c.send(TASK)
    expect(turn).to_have_changed("slug.py")
    expect(turn).to_have_run("unittest")

    # These run in a fresh sandbox, beside the blog's own test. The agent could neither read nor change them.
    tests = await c.run_tests("python3 -m unittest", files={"test_titles.py": Path("hidden/test_titles.py")})
    expect(tests).to_pass()
