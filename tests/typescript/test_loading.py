"""How TypeScript files are found, compiled and imported, and what is said of one that cannot be."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import needs


def test_typescript_as_projects_write_it_loads(project):
    project.write("tsconfig.json", '// with comments\n{"compilerOptions": {"paths": {"@/*": ["./src/*"]}},}')
    project.write("packages/kit/package.json", '{"name": "@acme/kit", "exports": "./index.ts"}')
    project.write("packages/kit/tsconfig.json", '{"compilerOptions": {"paths": {"@/*": ["./lib/*"]}}}')
    project.write("packages/kit/index.ts", "export { kit } from '@/colours'")
    project.write("packages/kit/lib/colours.ts", "export const kit: string = 'nearest'")
    project.write("node_modules/old/index.js", "module.exports = Object.assign(() => 'called', { ['na' + 'med']: 1 })")
    project.write("node_modules/compiled/index.js", "exports.__esModule = true; exports.default = 'default'")
    project.write("node_modules/modern/package.json", '{"type": "module", "exports": "./index.js"}')
    project.write("node_modules/modern/index.js", "export default await Promise.resolve('modern')")
    (project.root / "node_modules/@acme").mkdir()
    (project.root / "node_modules/@acme/kit").symlink_to("../../packages/kit")
    project.write(
        "src/colours.ts", "export enum Colour { Red = 'red' }\nexport let count = 0\nexport const bump = () => count++"
    )
    project.write("src/box.ts", "export default class Box<T> { constructor(readonly item: T) {} }")
    project.write("src/data.json", '{"size": 3}')
    project.write("src/plain.js", "export const plain = 'plain'")
    project.write("src/late/index.ts", "await new Promise((done) => setTimeout(done, 100))\nexport const late = 'late'")
    project.write(
        "evals/(a group)/b.eval.mjs",
        "import { evaluate, expect, noop } from 'fairtrial'\n"
        "evaluate('js', { agent: noop() }, () => expect(1).toEqual(2))",
    )
    project.write("evals/data.eval.json", "{}")
    project.ts_evals("""
        import { Colour, bump, count } from '@/colours'
        import Box from '../src/box.js'
        import data from '../src/data.json'
        import { plain } from '../src/plain.js'
        import type { Missing } from './nowhere'
        import old, { named } from 'old'
        import compiled from 'compiled'
        import modern from 'modern'
        import { kit } from '@acme/kit'
        import * as fairtrial from 'fairtrial'

        const top = await Promise.resolve('top' satisfies string)
        fairtrial.evaluate('loads', { agent: noop(), runs: 3 }, async () => {
          const before = count
          bump()
          expect(count).toEqual(before + 1)
          expect([Colour.Red, new Box(1).item, data.size, plain, top]).toEqual(['red', 1, 3, 'plain', 'top'])
          expect([old(), named, compiled, modern, kit]).toEqual(['called', 1, 'default', 'modern', 'nearest'])
          expect((await import('@/late')).late).toEqual('late')
          expect((await import('../src/colours.ts')).Colour).toEqual(Colour)
          expect(import.meta.url).toMatch(/evals\\/a\\.eval\\.ts$/)
        })
    """)
    result = project.run("run", "--json", code=1)
    assert result.outcomes == ["fail", "pass", "pass", "pass"]
    assert result.attempts[0]["assertions"][0]["at"] == "evals/(a group)/b.eval.mjs:2"


def test_the_source_wins_over_its_stale_output_and_a_cut_string_crosses_whole(project):
    project.write("src/a.ts", "export class A { twice = this.n * 2; constructor(private n: number) {} }")
    project.write("src/a.js", "export class A { twice = 'stale' }")
    project.write("evals/cases.csv", "ID,Name\n1,Ada\n")
    project.ts_evals("""
        import { A } from '../src/a.js'
        evaluate('a', { agent: fn(echo), cases: loadCases('cases.csv') }, async ({ send }, row) => {
          expect([new A(2).twice, row.name]).toEqual([4, 'Ada'])
          expect('😀'[0]).not.toEqual('😀'[1])
          expect(await send(`a${'😀'[0]}`)).toMatch(/^a/)
        })
    """)
    project.run("run", code=0)


def test_a_python_project_may_keep_javascript_among_its_experiments(project):
    project.write("experiments/site/vite.config.js", "throw new Error('loaded')")
    project.source("experiments/main.py", "experiment = Experiment()")
    project.evals("@evaluate('a', agent=function(echo))\nasync def _(c): assert await c.send('a')")
    project.run("exp", "main", code=0)


def test_a_regex_a_schema_and_a_case_keep_their_meaning(project):
    project.link_node_modules()
    project.ts_evals(r"""
        import { z } from 'zod'
        class Limit { constructor(readonly most: number) {} holds(n: number) { return n <= this.most } }
        const Order = z.object({ size: z.number().int(), at: z.date().optional() })
        const sticky = /b/g
        const twice = (n: number) => 2 * n
        const cases = [{ key: 'a', pattern: /^\p{Lu}/u, limit: new Limit(2), twice, big: 2n ** 70n }]
        group('g', { agent: fn(echo) }, () => {
          evaluate('regexes', async (c) => {
            expect('a\n').not.toMatch(/^a$/)
            expect('٣').not.toMatch(/\d/)
            expect('price: 12').toMatch(/(?<=price:\s*)(?<n>\d+)/)
            expect('É').toMatch(/é/i)
            expect('a\nb').toMatch(/a[^]b/)
            for (const text of ['ab', 'ab']) expect(text).toMatch(sticky)
            expect(['x', 'Y1']).toContain(/y\d/i)
            expect({ id: 'u7' }).toEqual({ id: /^u\d$/ })
          })
          evaluate('schemas', async (c) => {
            expect(await c.send('```json\n{"size": 2}\n```')).toMatchSchema(Order)
            expect({ size: 2, at: new Date() }).toMatchSchema(Order)
            expect({ size: 2.5 }).not.toMatchSchema(Order)
          })
          evaluate('cases', { cases }, async (c, row) => {
            expect('Éa').toMatch(row.pattern)
            expect([row.limit.holds(2), row.twice(2), row.big === 2n ** 70n]).toEqual([true, 4, true])
            expect(JSON.parse('{"__proto__": 1}')).not.toEqual({})
            expect((await c.send('half \ud83d')).text.length).toEqual(6)
          })
          evaluate('says where', async () => expect({ size: 'big' }).toMatchSchema(Order))
          evaluate('a field that is not there', { cases }, async (c, row) => expect('a').not.toEqual(row.wanted))
        })
    """)
    result = project.run("run", "--json", code=1)
    assert result.outcomes == ["pass", "pass", "pass", "fail", "infra error"], result
    assert "at $.size: Invalid input: expected number" in result.attempts[3]["assertions"][0]["message"]


REFUSED = {
    "const a: = 1": "SyntaxError: Unexpected token",
    "import { a } from './gone'; a()": "Cannot find module './gone'",
    "import { z } from 'not-installed'; z()": "Is it installed",
    "import { codex } from 'fairtrial/agents'; codex('m')": "Import all from 'fairtrial'",
    "import { claude_code } from 'fairtrial'; claude_code('m')": "Did you mean 'claudeCode'",
    "evaluate('a', { agnet: noop() }, async () => {})": "Unknown option 'agnet'. Did you mean 'agent'",
    "evaluate('a', { agent: echo }, async () => {})": "Wrap a function of yours in fn(...)",
    "evaluate('a', { agent: noop() })": "ends with its body",
    "evaluate('a', { agent: noop() }, async (c, row) => {})": "must take (c)",
    "evaluate('a', { agent: noop() }, async (c) => { await c.judge('Is it?') })": "has no judge",
    "evaluate('a', { compare: { control: noop(), variants: [reference()], minLift: 9 } }, () => {})": "minLift is a",
    "Compare({ control: noop() })": "needs 'variants'",
    "group('g', async () => {})": "must not be async",
    "defineEnvironment('e', { files: { a: path('gone') } })": "does not exist",
    "throw new RangeError('no')": "RangeError: no",
    "process.exit(0)": "process.exit(0) was called",
    "Promise.reject(new Error('dropped'))": "Error: dropped",
}


@pytest.mark.parametrize("line", REFUSED)
def test_a_file_that_cannot_load_is_refused_with_its_line(project, line):
    project.ts_evals(f"\ninterface Skipped {{\n  a: 1\n}}\n{line}\n")
    err = project.run("run", code=2).err
    assert err.startswith(f"error: {project.place('evals/a.eval.ts', line)}: "), err
    assert REFUSED[line] in err
    assert not project.runs


def test_an_error_in_a_helper_names_both_files_and_a_load_that_never_ends_is_stopped(project):
    project.write("src/helper.ts", "export const a = 1\nexport const b = {\n")
    project.ts_evals("import '../src/helper'")
    err = project.run("run", code=2).err
    assert "src/helper.ts:3: SyntaxError" in err and "(while loading evals/a.eval.ts)" in err
    project.write("src/helper.ts", "while (true) {}")
    err = project.run("run", env={"FAIRTRIAL_LOAD_TIMEOUT": "3s"}, code=2).err
    assert "evals/a.eval.ts: Node was stuck" in err


def test_a_missing_or_old_node_is_named_and_python_needs_none(project, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    project.evals("@evaluate('a', agent=noop())\nasync def _(c):\n    assert True")
    project.write("experiments/plot.ts", "console.log('a script of the repository')")
    project.write("experiments/main.py", "from fairtrial import Experiment\nexperiment = Experiment()")
    project.run("exp", "main", env={"PATH": str(folder)}, code=0)
    project.ts_evals("", "b")
    err = project.run("run", env={"PATH": str(folder)}, code=2).err
    assert "evals/b.eval.ts: TypeScript needs Node, and there is no `node` on PATH" in err
    (folder / "node").write_text("#!/bin/sh\necho v18.19.0")
    (folder / "node").chmod(0o755)
    assert "a newer Node than v18.19.0" in project.run("run", env={"PATH": str(folder)}, code=2).err


def test_two_configs_or_one_id_in_both_languages_are_refused(project):
    project.evals("@evaluate('same', agent=noop())\nasync def _(c):\n    assert True")
    project.ts_evals("evaluate('same', { agent: noop() }, () => {})")
    assert "the id 'a/same' is repeated" in project.run("run", code=2).err
    project.source("fairtrial.config.ts", "export const config = defineConfig({})")
    assert "export default defineConfig" in project.run("run", code=2).err
    project.config("")
    assert "has both fairtrial.config.py and fairtrial.config.ts" in project.run("run", code=2).err


def tsc(project):
    program = needs.dev_node_modules() / ".bin" / "tsc"
    return subprocess.run([program, "--noEmit"], cwd=project.root, capture_output=True, text=True)


WRONG = [
    "evaluate('a', { runz: 2 }, async () => {})",
    "evaluate('a', { timeout: 'soon' }, async () => {})",
    "evaluate('a', { agent: 'claude' }, async () => {})",
    "evaluate('a', { environment: noop() }, async () => {})",
    "evaluate('a', { cases: [{ word: 1 }] }, async () => {})",
    "evaluate('a', { cases: [{ key: 1, word: 'x' }] }, async (c, row) => row.wrod)",
    "evaluate('a', async (c) => c.sned('x'))",
    "evaluate('a', async (c) => c.send('x').text)",
    "evaluate('a', async (c) => (await c.exec('x', { timout: 1 })).exitCode)",
    "evaluate('a', async (c) => expect(1).toBe(1))",
    "evaluate('a', { compare: { control: noop(), variants: [defineEnvironment('e')] } }, async () => {})",
    "group('g', async () => {})",
    "fn(async () => 42)",
    "fn(async () => ({ txt: 'a' }))",
]


def test_the_starter_passes_with_a_fresh_cache_and_its_types_catch_mistakes(boxed):
    boxed.own_cache()
    boxed.run("init", "--ts", code=0)
    assert "installing jiti" in boxed.run("run", code=0).err
    assert not (boxed.root / "node_modules").exists()
    assert tsc(boxed).returncode == 0
    imports = "import { defineEnvironment, evaluate, expect, fn, group, noop } from 'fairtrial'"
    boxed.write("evals/wrong.eval.ts", "\n".join([imports, *WRONG]))
    said = tsc(boxed).stdout
    assert [line for n, line in enumerate(WRONG, 2) if f"evals/wrong.eval.ts({n}," not in said] == []
    (boxed.root / "fairtrial.d.ts").write_text("// of an older version")
    boxed.run("types", cwd="evals", code=0)
    assert "declare module 'fairtrial'" in (boxed.root / "fairtrial.d.ts").read_text()


def test_the_types_and_the_runtime_have_all_that_python_exports():
    program = """
import json, fairtrial, fairtrial.agents, fairtrial.app, fairtrial.sandboxes
from fairtrial.agents.context import AgentContext
from fairtrial.authoring.expectation import Expectation
from fairtrial.authoring.options import Options
modules = [fairtrial, fairtrial.agents, fairtrial.app, fairtrial.sandboxes]
names = [name for module in modules for name in module.__all__]
names += [name for kind in (fairtrial.Context, AgentContext, Expectation, fairtrial.Turn) for name in dir(kind)]
print(json.dumps([name for name in [*names, *Options.__annotations__] if not name.startswith("_")]))
"""
    from fairtrial.frontends.typescript.spelling import camel_cased

    names = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    types = (needs.REPO / "src/fairtrial/frontends/typescript/fairtrial.d.ts").read_text()
    only_in_python = {"langgraph", "openai_agents", "pydantic_ai", "unknown", "Results"}
    only_in_python |= {"output_is_state", "written_keys"}  # They tell of a LangGraph graph's state.
    assert [name for name in set(names) - only_in_python if camel_cased(name.rstrip("_")) not in types] == []


def test_the_newer_node_runs_it_too(boxed):
    path = needs.path_with_new_node()
    boxed.run("init", "--ts", code=0)
    boxed.run("run", env={"PATH": path}, code=0)
    assert Path(shutil.which("node", path=path)).exists()
