"""What `exp` does after each kind of edit to a TypeScript project."""

import pytest
from support.project import Project
from support.reusing import edited, verbs

pytestmark = pytest.mark.xdist_group("typescript reuse")
FILE = "evals/a.eval.ts"
EVALS = """
import { greeting } from '../src/agent'
import { isShort } from './checks'

const SUFFIX = '!'
const WANTED = 'Hello'
const seen: string[] = []

const greeter = fn(async (prompt: string) => {
  note('called', 'calls.txt')
  const { mood } = await import('../src/late')
  return `${greeting()} ${prompt}${SUFFIX} ${mood} ${process.env.TONE}`
})
const recorder = fn((prompt) => { seen.push(prompt); return prompt })

group('g', { agent: greeter, tags: ['t'] }, () => {
  evaluate('greets', { runs: 1 }, async (c) => {
    // The greeting comes first.
    expect(await c.send('Ada')).toContain(WANTED)
  })
  evaluate('is short', { cases: loadCases('cases.csv') }, async (c, row) => {
    isShort(await c.send(row.name))
  })
})
evaluate('shares', { agent: recorder }, async (c) => {
  await c.send('x')
  expect(seen).toContain('x')
})
evaluate('boxed', { agent: command('cat'), judge: (request) => request.answer === 'y' }, async (c) => {
  await c.send('y')
  expect(await c.judge('Is it?')).toPass()
})
"""
ALL_ADOPTED = dict.fromkeys(["greets", "is short", "shares", "boxed"], "adopt")
GREETER = {"greets": "execute", "is short": "execute"}
IN_PROCESS = GREETER | {"shares": "execute"}

# The file, its old and new text, and each action that is then not `adopt`.
EDITS = {
    "a comment": (FILE, "comes first", "is first", {}),
    "layout, quotes and types": (FILE, "const SUFFIX = '!'", 'const SUFFIX: string =\n  "!";', {}),
    "a tag": (FILE, "['t']", "['u']", {}),
    "one more evaluation": (FILE, "evaluate('boxed'", "evaluate.skip('new', async () => {})\nevaluate('boxed'", {}),
    "a comment of the agent's": ("src/agent.ts", "export", "// why\nexport", {}),
    "a file that nothing imports": ("src/other.ts", "1", "2", {}),
    "an assertion": (FILE, "toContain(WANTED)", "not.toContain(WANTED)", {"greets": "regrade"}),
    "what a body expects": (FILE, "'Hello'", "'Howdy'", {"greets": "regrade"}),
    "a helper of the bodies": (
        "evals/checks.ts",
        "99",
        "9",
        {"is short": "regrade", "greets": "regrade", "shares": "execute", "boxed": "regrade"},
    ),
    "a case": ("evals/cases.csv", "Bob", "Eve", {"is short": "regrade"}),
    "the judge": (FILE, "=== 'y'", "=== 'z'", {"boxed": "regrade"}),
    "the agent": (FILE, "${greeting()} ", "${greeting()}, ", GREETER),
    "what the agent uses": (FILE, "'!'", "'?'", GREETER),
    "the group's agent": (FILE, "agent: greeter", "agent: recorder", GREETER),
    "the agent's module": (
        "src/agent.ts",
        ".trim()",
        ".trimEnd()",
        GREETER | {"shares": "execute", "boxed": "regrade"},
    ),
    "a module that it imports late": ("src/late.ts", "calm", "glad", IN_PROCESS),
    "a file that it reads": ("prompt.md", "Hello", "Howdy", IN_PROCESS),
    "a file outside the project": ("../outside/name.txt", "a", "b", IN_PROCESS),
    "a package": ("node_modules/pad/index.js", "''", "' '", IN_PROCESS),
    "a body that shares a list with its agent": (FILE, "toContain('x')", "toEqual(['x'])", {"shares": "execute"}),
    "an effect": (FILE, "const seen", "globalThis.mode = 'loud'\nconst seen", IN_PROCESS),
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reuse") / "project")
    project.env["TONE"] = "soft"
    project.write("prompt.md", "Hello")
    outside = project.write("../outside/name.txt", "a")
    project.write("node_modules/pad/index.js", "module.exports = ''")
    project.write(
        "src/agent.ts",
        f"""
        import {{ readFileSync }} from 'node:fs'
        import pad from 'pad'
        const folder = {str(outside.parent).split("/")}.join('/')
        export const greeting = () => readFileSync('prompt.md', 'utf8').trim() + pad
          + readFileSync(`${{folder}}/name.txt`)
    """,
    )
    project.write("src/late.ts", "export const mood = 'calm'")
    project.write("src/other.ts", "export const other = 1")
    project.write(
        "evals/checks.ts",
        "import { expect } from 'fairtrial'\nexport const isShort = (turn) => expect(turn.text.length).toBeAtMost(99)",
    )
    project.write("evals/cases.csv", "id,name\n1,Bob\n")
    project.source("experiments/main.ts", "export default defineExperiment({})")
    project.ts_evals(EVALS)
    project.run("exp", "main", code=0)
    return project


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_costs_what_it_must(ran, name):
    file, old, new, actions = EDITS[name]
    with edited(ran, file, old, new):
        found = verbs(ran)
    assert {name: verb for name, verb in found.items() if name != "new"} == ALL_ADOPTED | actions


def test_a_variable_executes_the_agent_and_a_regrade_does_not_call_it(ran):
    assert verbs(ran, env={"TONE": "loud"}) == ALL_ADOPTED | IN_PROCESS
    with edited(ran, FILE, "'Hello'", "'Howdy'"):
        assert ran.run("exp", "main", "--json", code=1).outcomes == ["fail", "pass", "pass", "pass"]
    assert ran.run("exp", "main", "--json", code=0).outcomes == ["pass"] * 4
    assert len(ran.lines("calls.txt")) == 2


# What a body and its agent share, how the body sets it, and how the agent reads it.
SHARED = {
    "a field of a function": ("const box = () => {}", "box.word = 'a'", "box.word"),
    "a field behind a cast": ("function box() {}", "(box as any).word = 'a'", "(box as any).word"),
    "an assigned field": ("function box() {}", "Object.assign(box, { word: 'a' })", "box.word"),
    "an imported class": ("import { Box } from '../box'", "Box.prototype.word = 'a'", "new Box().word"),
    "a list inside a constant": ("const box = { all: [] as string[] } as const", "box.all.push('a')", "box.all[0]"),
    "an instance in a case": ("const box = new (class Box { word = '' })()", "row.box.word = 'a'", "ctx.case.box.word"),
}


@pytest.mark.parametrize("name", SHARED)
def test_an_edit_to_what_a_body_hands_its_agent_runs_the_agent(project, name):
    shared, sets, reads = SHARED[name]
    project.write("box.ts", "export class Box {}")
    cases = "[{ key: 1, box }]" if "row" in sets else "[{ key: 1 }]"
    project.ts_evals(f"""
        {shared}
        evaluate('a', {{ agent: fn((prompt, ctx) => {reads}), cases: {cases} }}, async (c, row) => {{
          {sets}
          expect(await c.send('go')).toMatch(/^a$/)
        }})
    """)
    project.source("experiments/main.ts", "export default defineExperiment({})")
    project.run("exp", "main", code=0)
    project.edit(FILE, sets, sets.replace("'a'", "'b'"))
    project.run("exp", "main", code=1)


def test_a_body_that_a_helper_or_a_loop_declares_is_followed_to_what_it_is_given(project):
    project.write(
        "evals/tasks.ts",
        """
        import { command, evaluate, expect } from 'fairtrial'
        export function task(name: string, wanted: string) {
          evaluate(name, { agent: command('cat') }, async (c) => expect(await c.send('a')).toEqual(wanted))
        }
    """,
    )
    project.ts_evals("""
        import { task } from './tasks'
        task('helped', 'a')
        for (const [name, wanted] of [['looped', 'a']]) {
          evaluate(name, { agent: command('cat') }, async (c) => expect(await c.send('a')).toEqual(wanted))
        }
    """)
    project.source("experiments/main.ts", "export default defineExperiment({})")
    project.run("exp", "main", code=0)
    project.edit(FILE, "'helped', 'a'", "'helped', 'b'")
    project.edit(FILE, "'looped', 'a'", "'looped', 'b'")
    result = project.run("exp", "main", "--json", code=1)
    assert result.outcomes == ["fail", "fail"] and all(each["regradedFrom"] for each in result.attempts)
