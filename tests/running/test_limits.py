"""The stated limits refuse clearly, under a cap on memory that any attempt to go past them would break."""

import gzip

import pytest

BODY = "async def _(c, case=None):\n    assert True\n"


@pytest.fixture
def capped(project):
    project.prefix = ["prlimit", f"--data={512 * 2**20}"]
    project.config("agent=function(echo)")
    return project


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (f"@evaluate('a')\n{BODY}", "--runs 1000000000", "--runs must be a whole number from 1 to 1,000,000"),
        (f"@evaluate('a', cases=[{{'key': 1}}, {{'key': 2}}])\n{BODY}", "--runs 600000", "1,200,000 attempts"),
        (f"@evaluate('a')\n{BODY}", "--concurrency 1000000", "from 1 to 10,000"),
        (f"import itertools\n@evaluate('a', cases=itertools.repeat({{}}))\n{BODY}", "", "from 1 to 1,000,000 cases"),
        ("def nest():\n    with group('g'):\n        nest()\nnest()", "", "Groups nest at most 32 deep"),
        ("load_cases('bomb.jsonl.gz')", "", "more than 128 MiB"),
        ("evaluate.todo('a')", "--env /dev/zero", "larger than 1 MiB"),
    ],
)
def test_a_plan_past_a_limit_is_refused(capped, source, flags, message):
    capped.evals(source)
    capped.write("evals/bomb.jsonl.gz", gzip.compress(b" " * 2**20) * 2000)
    assert message in capped.run("run", *flags.split(), code=2).err
    assert not capped.runs


def test_floods_are_cut_and_marked(capped):
    capped.evals("""
        @evaluate("floods", sandbox=host())
        async def _(c):
            result = await c.exec("head -c 1000000000 /dev/zero")
            assert "[cut: about 991,611,392 bytes]" in result.stdout
            for _ in range(1000):
                print("x" * 1_000_000, end="")
            loop = []
            loop.append(loop)
            c.observe("loop", loop)
            await c.send("y" * 20_000_000)
            for n in range(100_000):
                assert n >= 0
    """)
    result = capped.run("run", "--json", code=0)
    assert "[cut" in result.attempts[0]["turns"][0]["text"]
    assert "[cut" in result.err
    assert len(result.err) + (capped.runs[0] / "journal.jsonl").stat().st_size < 100_000
