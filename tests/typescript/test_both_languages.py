"""One suite of authoring tests, run in Python and in TypeScript. Outcomes, records and output must be the same."""

import re
import shutil
import textwrap
from typing import NamedTuple

import pytest
from support import needs
from support.project import Project

pytestmark = pytest.mark.xdist_group("both languages")


class Row(NamedTuple):
    outcome: str
    """With the cause after a colon, where the attempt has an error."""
    python: str
    typescript: str
    python_options: str = ""
    typescript_options: str = ""


PYTHON_START = r"""
async def shopper(prompt, ctx):
    if ctx.resume is not None:
        return Reply(f"Ordered after {len(ctx.history)}.", output={"colour": ctx.resume, "sizes": [1, 2]})
    if prompt == "buy":
        return Reply("Which?", interrupt={"options": ["blue", "red"]})
    calls = [ToolCall("search", {"city": "Oslo", "days": 2}, "sunny"), ToolCall("book", {}, "full", status="failed")]
    return Reply("Done.", tool_calls=calls, usage=Usage(input_tokens=90, output_tokens=10, usd=0.5))

async def coder(prompt, ctx):
    await ctx.write_file("src/new.txt", "one\ntwo\n")
    await ctx.exec("cd src && git --version; rm ../old.txt")
    return ctx.environment.name

async def counter(prompt, ctx):
    ctx.state["turns"] = ctx.state.get("turns", 0) + 1
    return f"{ctx.case['word']} {ctx.state['turns']} {ctx.n}"

async def broken(prompt):
    raise InfraError("the database is down")

def strict(request):
    return ("good" in request.answer, f"It said {request.answer}.")

repo = Environment("base", files={"old.txt": "old\n"}).extend("repo", env={"MODE": "quick"})
"""
TYPESCRIPT_START = r"""
async function shopper(prompt, ctx) {
  if (ctx.resume !== undefined) {
    return { text: `Ordered after ${ctx.history.length}.`, output: { colour: ctx.resume, sizes: [1, 2] } }
  }
  if (prompt === 'buy') return Reply('Which?', { interrupt: { options: ['blue', 'red'] } })
  const booking = { name: 'book', input: {}, output: 'full', status: 'failed' }
  const toolCalls = [ToolCall('search', { city: 'Oslo', days: 2 }, 'sunny'), booking]
  return { text: 'Done.', toolCalls, usage: { inputTokens: 90, outputTokens: 10, usd: 0.5 } }
}

async function coder(prompt, ctx) {
  await ctx.writeFile('src/new.txt', 'one\ntwo\n')
  await ctx.exec('cd src && git --version; rm ../old.txt')
  return ctx.environment.name
}

async function counter(prompt, ctx) {
  ctx.state.turns = (ctx.state.turns ?? 0) + 1
  return `${ctx.case.word} ${ctx.state.turns} ${ctx.n}`
}

async function broken(prompt) {
  throw new InfraError('the database is down')
}

function strict(request) {
  return [request.answer.includes('good'), `It said ${request.answer}.`]
}

const repo = defineEnvironment('base', { files: { 'old.txt': 'old\n' } }).extend('repo', { env: { MODE: 'quick' } })
"""
SHOPPER = ("agent=function(shopper)", "agent: fn(shopper)")
CODER = ("agent=function(coder), environment=repo", "agent: fn(coder), environment: repo")
JUDGED = ("judge=strict", "judge: strict")

ROWS = {
    "text": Row(
        "pass",
        """t = await c.send("héllo 😀"); expect(t).to_equal("héllo 😀"); expect(t, "hi").not_.to_contain("bye")""",
        """const t = await c.send('héllo 😀'); expect(t).toEqual('héllo 😀'); expect(t, 'hi').not.toContain('bye')""",
    ),
    "failures go on": Row(
        "fail",
        """t = await c.send("a"); c.observe("first", bool(expect(t).to_equal("b"))); expect(t).not_.to_contain("a")""",
        """const t = await c.send('a'); c.observe('first', expect(t).toEqual('b')); expect(t).not.toContain('a')""",
    ),
    "require stops": Row(
        "fail",
        """expect.require(1).to_equal(2); expect(1).to_equal(1)""",
        """expect.require(1).toEqual(2); expect(1).toEqual(1)""",
    ),
    "regexes": Row(
        "fail",
        """t = await c.send("v12"); expect(t).to_match(r"v\\d+"); expect(t).to_match(re.compile("^x"))""",
        """const t = await c.send('v12'); expect(t).toMatch('v\\\\d+'); expect(t).toMatch(/^x/)""",
    ),
    "data": Row(
        "pass",
        """expect({"a": [1, None], "$": 2.5}).to_equal({"$": 2.5, "a": [1, None]}); expect({1, 2}).to_contain(2)""",
        """expect({ a: [1, null], $: 2.5 }).toEqual({ $: 2.5, a: [1, null] }); expect(new Set([1, 2])).toContain(2)""",
    ),
    "only a type differs": Row("fail", """expect("42").not_.to_equal(42)""", """expect('42').not.toEqual(42)"""),
    "nothing where text is due": Row(
        "fail", """expect(None).not_.to_contain("x")""", """expect(undefined).not.toContain('x')"""
    ),
    "truth": Row(
        "fail",
        """expect("x").to_be_truthy(); expect([]).to_be_truthy(); expect(await c.send(" ")).to_be_truthy()""",
        """expect('x').toBeTruthy(); expect([]).toBeTruthy(); expect(await c.send(' ')).toBeTruthy()""",
    ),
    "numbers": Row(
        "fail",
        """expect(3).to_be_at_least(3); expect(2.5).to_be_at_most(2); expect(float("nan")).not_.to_be_at_most(1)""",
        """expect(3).toBeAtLeast(3); expect(2.5).toBeAtMost(2); expect(NaN).not.toBeAtMost(1)""",
    ),
    "json schema": Row(
        "fail",
        """expect(await c.send('{"a": "1"}')).to_match_schema({"properties": {"a": {"type": "number"}}})""",
        """expect(await c.send('{"a": "1"}')).toMatchSchema({ properties: { a: { type: 'number' } } })""",
    ),
    "a blank pattern": Row(
        "infra error: evaluation", """expect("a").not_.to_contain("")""", """expect('a').not.toContain('')"""
    ),
    "no matcher": Row("fail: unchecked", """expect(1, "one")""", """expect(1, 'one')"""),
    "a forgotten await": Row("fail: unchecked", """c.send("a")""", """c.send('a')"""),
    "a forgotten await of a file": Row(
        "fail: unchecked", """expect(c).not_.to_have_file("a")""", """expect(c).not.toHaveFile('a')"""
    ),
    "no assertion": Row("pass", """await c.send("a")""", """await c.send('a')"""),
    "an infra error": Row(
        "infra error: reported", """raise InfraError("no disk")""", """throw new InfraError('no disk')"""
    ),
    "an agent's infra error": Row(
        "infra error: reported",
        """await c.send("a")""",
        """await c.send('a')""",
        "agent=function(broken)",
        "agent: fn(broken)",
    ),
    "a timeout": Row("fail: timeout", "await asyncio.sleep(60)", "await sleep(60_000)", "timeout=0.3", "timeout: 0.3"),
    "scores": Row(
        "pass",
        """c.score("quality", 0.5); c.score("cost", 3, better="lower"); c.observe("seen", {"n": c.n, "of": [1]})""",
        """c.score('quality', 0.5); c.score('cost', 3, { better: 'lower' }); c.observe('seen', { n: c.n, of: [1] })""",
        "gate={'quality': 0.5}",
        "gate: { quality: 0.5 }",
    ),
    "a score twice": Row(
        "infra error: evaluation", """c.score("a", 1); c.score("a", 2)""", """c.score('a', 1); c.score('a', 2)"""
    ),
    "tool calls": Row(
        "fail",
        """
        t = await c.send("plan")
        expect(t).to_have_called("search", input={"city": re.compile("^Os")}, times=1)
        expect(c).to_have_called_in_order("search", "book")
        expect(t).not_.to_have_called("book", status="failed")
        expect(c).to_stay_within(tokens=100, usd=0.4, tool_calls=2)
        c.observe("seen", [t.tool_calls[1].failed, t.usage.total_tokens, t.transcript[1].tool_call.name, t.stop])
        """,
        """
        const t = await c.send('plan')
        expect(t).toHaveCalled('search', { input: { city: /^Os/ }, times: 1 })
        expect(c).toHaveCalledInOrder('search', 'book')
        expect(t).not.toHaveCalled('book', { status: 'failed' })
        expect(c).toStayWithin({ tokens: 100, usd: 0.4, toolCalls: 2 })
        c.observe('seen', [t.toolCalls[1].failed, t.usage.totalTokens, t.transcript[1].toolCall.name, t.stop])
        """,
        *SHOPPER,
    ),
    "interrupts": Row(
        "pass",
        """
        t = await c.send("buy")
        done = await c.resume(t.interrupt["options"][1])
        expect(done).to_equal({"colour": "red", "sizes": [1, 2]}); expect(c.turns[-1].text).to_equal("Ordered after 1.")
        """,
        """
        const t = await c.send('buy')
        const done = await c.resume(t.interrupt.options[1])
        expect(done).toEqual({ colour: 'red', sizes: [1, 2] }); expect(c.turns.at(-1).text).toEqual('Ordered after 1.')
        """,
        *SHOPPER,
    ),
    "no interrupt to answer": Row(
        "fail: raised", """await c.send("a"); await c.resume(True)""", """await c.send('a'); await c.resume(true)"""
    ),
    "cases and state": Row(
        "pass",
        """await c.send("a"); expect(await c.send("b")).to_equal(f"{case['word']} 2 {c.n}")""",
        """await c.send('a'); expect(await c.send('b')).toEqual(`${row.word} 2 ${c.n}`)""",
        "agent=function(counter), runs=2, cases=load_cases('words.csv')",
        "agent: fn(counter), runs: 2, cases: loadCases('words.csv')",
    ),
    "the workspace": Row(
        "fail",
        """
        t = await c.send("work")
        expect(t).to_have_changed("src/*.txt", re.compile(r"^old")); expect(t.diff).to_contain("+two")
        expect(t).not_.to_have_run("git --version"); expect(t).to_have_run(re.compile("rm .*old"))
        await expect(c).to_have_file("src/new.txt", re.compile("three")); await expect(c).not_.to_have_file("old.txt")
        c.observe("seen", [t.text, t.diff.paths, "+one" in t.diff, await c.read_file("old.txt")])
        """,
        """
        const t = await c.send('work')
        expect(t).toHaveChanged('src/*.txt', /^old/); expect(t.diff).toContain('+two')
        expect(t).not.toHaveRun('git --version'); expect(t).toHaveRun(/rm .*old/)
        await expect(c).toHaveFile('src/new.txt', /three/); await expect(c).not.toHaveFile('old.txt')
        c.observe('seen', [t.text, t.diff.paths, t.diff.includes('+one'), await c.readFile('old.txt')])
        """,
        *CODER,
    ),
    "commands": Row(
        "fail",
        """
        await c.write_file("b.bin", bytes([0, 255])); await c.upload("words.csv", "copy.csv")
        expect(await c.read_bytes("b.bin")).to_equal(bytes([0, 255]))
        done = await c.exec("cat; echo $MODE $X; head -c2 copy.csv", stdin="in ", env={"X": "y"})
        expect(done).to_succeed(); expect(done.stdout).to_equal("in quick y\\nid")
        expect(await c.exec(["sh", "-c", "echo no; exit 3"])).to_succeed()
        expect(await c.exec("sleep 9", timeout="100ms")).not_.to_succeed()
        """,
        """
        await c.writeFile('b.bin', new Uint8Array([0, 255])); await c.upload('words.csv', 'copy.csv')
        expect(await c.readBytes('b.bin')).toEqual(Buffer.from([0, 255]))
        const done = await c.exec('cat; echo $MODE $X; head -c2 copy.csv', { stdin: 'in ', env: { X: 'y' } })
        expect(done).toSucceed(); expect(done.stdout).toEqual('in quick y\\nid')
        expect(await c.exec(['sh', '-c', 'echo no; exit 3'])).toSucceed()
        expect(await c.exec('sleep 9', { timeout: '100ms' })).not.toSucceed()
        """,
        *CODER,
    ),
    "a background command": Row(
        "pass",
        """
        job = await c.exec("echo up; sleep 60", background=True)
        while not job.stdout: await asyncio.sleep(0.01)
        expect([job.stdout, job.exit_code]).to_equal(["up\\n", None])
        """,
        """
        const job = await c.exec('echo up; sleep 60', { background: true })
        while (!job.stdout) await sleep(10)
        expect([job.stdout, job.exitCode]).toEqual(['up\\n', null])
        """,
    ),
    "tests": Row(
        "fail",
        """
        tests = await c.run_tests("python3 -m unittest", files={"test_a.py": Path("hidden/a.py")})
        expect(tests).to_pass(); c.observe("seen", [tests.passed, tests.failed, tests.fraction])
        """,
        """
        const tests = await c.runTests('python3 -m unittest', { files: { 'test_a.py': path('hidden/a.py') } })
        expect(tests).toPass(); c.observe('seen', [tests.passed, tests.failed, tests.fraction])
        """,
    ),
    "a judge": Row(
        "fail",
        """
        await c.send("good"); expect(await c.judge("Is it?", criteria=["kind", "short"])).to_pass()
        await c.send("poor"); v = await c.judge("And now?"); expect(v).to_pass()
        c.observe("seen", [v.score, v.reason])
        """,
        """
        await c.send('good'); expect(await c.judge('Is it?', { criteria: ['kind', 'short'] })).toPass()
        await c.send('poor'); const v = await c.judge('And now?'); expect(v).toPass()
        c.observe('seen', [v.score, v.reason])
        """,
        *JUDGED,
    ),
    "a judge's nonsense": Row(
        "infra error: judge",
        """await c.judge("Is it?")""",
        """await c.judge('Is it?')""",
        "judge=lambda request: 'yes'",
        "judge: () => 'yes'",
    ),
    "prints": Row(
        "fail",
        """print("out", 1); print("err", file=sys.stderr); expect(0).to_equal(1)""",
        """console.log('out', 1); console.error('err'); expect(0).toEqual(1)""",
    ),
    "a comparison": Row(
        "pass",
        """expect(await c.send("a")).to_equal("a")""",
        """expect(await c.send('a')).toEqual('a')""",
        "compare=Compare(control=function(echo), variants=[function(echo, id='other')], margin=0.5), runs=2",
        "compare: { control: fn(echo), variants: [fn(echo, { id: 'other' })], margin: 0.5 }, runs: 2",
    ),
}
HIDDEN = (
    "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n    def test_b(self): self.fail('no')\n"
)


def lines(code, indent):
    return textwrap.indent(textwrap.dedent(code).strip(), indent)


def in_python():
    parts = [PYTHON_START, 'with group("all", agent=function(echo), tags=["t"]):', '    evaluate.todo("later")']
    for name, row in ROWS.items():
        parameters = "c, case" if "cases" in row.python_options else "c"
        parts += [
            f"    @evaluate({name!r}, {row.python_options})",
            f"    async def _({parameters}):",
            lines(row.python, " " * 8),
        ]
    return "\n".join([*parts, '    @evaluate.skip("off")', "    async def _(c): pass"])


def in_typescript():
    parts = [TYPESCRIPT_START, "group('all', { agent: fn(echo), tags: ['t'] }, () => {", "  evaluate.todo('later')"]
    for name, row in ROWS.items():
        parameters = "c, row" if "cases" in row.typescript_options else "c"
        parts += [f"  evaluate({name!r}, {{ {row.typescript_options} }},", f"  async ({parameters}) => {{"]
        parts.append(lines(row.typescript, " " * 4) + "})")
    return "\n".join([*parts, "  evaluate.skip('off', async (c) => {})", "})"])


class Side(NamedTuple):
    evaluations: dict
    output: str
    logs: list


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    needs.program("bwrap")
    found = []
    for suffix, source in (("py", in_python()), ("ts", in_typescript())):
        project = Project(tmp_path_factory.mktemp(suffix) / "project")
        project.write("evals/words.csv", "id,word\n1,one\n2,two\n")
        project.write("evals/hidden/a.py", HIDDEN)
        file = project.source(f"evals/a.eval.{suffix}", source)
        first = next(n for n, line in enumerate(file.read_text().splitlines(), 1) if "later" in line)

        def steady(text, first=first):
            """Lines count from the first evaluation, since the imports differ."""
            text = re.sub(r"eval\.(?:py|ts):(\d+)", lambda at: f"eval:{max(0, int(at[1]) - first)}", text)
            return re.sub(r"\d{8}T\d{6}Z-\w+|\b[\d.]+ ?m?s\b|\.py\b|\.ts\b", "_", text)

        result = project.run("run", "--json", code=1)
        result.out = steady(result.out)
        logs = [file.read_text() for file in project.runs[0].glob("attempts/*/log.txt")]
        found.append(Side(result.evaluations, steady(project.run("show").out), logs))
        shutil.rmtree(project.root)
    return found


def told(evaluation):
    """All but what differs from run to run, and a traceback, which quotes the source."""
    attempts = [dict(attempt) for cell in evaluation["cells"] for attempt in cell["attempts"]]
    for attempt in attempts:
        for name in ("seconds", "ended", "turns", "sightings"):
            attempt.pop(name, None)
        attempt["error"] = attempt.get("error") and {**attempt["error"], "trace": None}
    return evaluation["outcome"], evaluation["tags"], [cell["key"] for cell in evaluation["cells"]], attempts


@pytest.mark.parametrize("name", ROWS)
def test_the_outcome_and_the_record_are_the_same(sides, name):
    python, typescript = (told(side.evaluations[name]) for side in sides)
    outcomes = {
        ": ".join([each["outcome"], *([each["error"]["cause"]] if each["error"] else [])]) for each in typescript[3]
    }
    assert outcomes == {ROWS[name].outcome}, typescript
    assert typescript == python


def test_the_marks_the_logs_and_the_output_are_the_same(sides):
    python, typescript = sides
    assert [typescript.evaluations[name]["outcome"] for name in ("later", "off")] == ["todo", "skipped"]
    assert typescript.logs == python.logs == ["out 1\nerr\n"]
    without_source = [re.sub(r"(?m)^.* in \S+: .*\n", "", side.output) for side in sides]
    assert without_source[1] == without_source[0]
