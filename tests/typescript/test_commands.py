"""Each command on TypeScript evaluations, alone and beside Python ones."""

import os
import re
import signal

from support.project import wait_until
from support.repository import git


def planned(project, *arguments):
    plan = project.run("run", "--dry", "--json", *arguments, code=0).json
    return {each["id"]: each["mode"] for each in plan["evaluations"]}


def test_filters_tags_marks_and_profiles_select_across_both_languages(project):
    project.source(
        "fairtrial.config.ts",
        "export default defineConfig({ agent: fn(echo), profiles: { twice: { runs: 2, budget: { usd: 1 } } } })",
    )
    project.evals("@evaluate('snake', tags=['smoke'])\nasync def _(c):\n    expect(await c.send('a')).to_equal('a')")
    project.ts_evals(
        """
        const body = async (c) => expect(await c.send('a')).toEqual('a')
        group('net', { tags: ['smoke'] }, () => {
          evaluate('retries', { cases: [{ key: 'x', kind: 'a' }, { key: 'y', kind: 'b' }] }, body)
          evaluate.skip('off', body)
        })
        group.todo('later')
        evaluate('plain', body)
    """,
        "web/b",
    )
    assert planned(project, "--tag", "smoke") == {"a/snake": "run", "web/b/net/retries": "run", "web/b/net/off": "skip"}
    assert planned(project, "b.eval.ts", "--tag", "!smoke") == {"web/b/later": "todo", "web/b/plain": "run"}
    assert not project.runs
    assert project.run("run", "--profile", "twice", "--json", code=0).outcomes == ["pass"] * 8
    assert [each["case"] for each in project.run("run", "--where", "kind=b", "--json", code=0).attempts] == ["y"]
    project.edit("evals/web/b.eval.ts", "evaluate('plain'", "evaluate.only('plain'")
    assert [name for name, mode in planned(project).items() if mode == "run"] == ["web/b/plain"]
    assert project.place("evals/web/b.eval.ts", "plain") in project.run("run", env={"CI": "1"}, code=2).err


def test_a_python_agent_its_flags_and_its_variables_reach_a_typescript_body(project):
    project.source(
        "experiments/main.py",
        """
        from dataclasses import dataclass

        @dataclass
        class Order:
            unit_price: float

        def setup():
            os.environ["FROM_PYTHON"] = "yes"

        agent = function(lambda prompt: Reply(os.environ["FROM_NODE"], output=Order(2.5)))
        experiment = Experiment(agent=agent, flags={"sizes": (1, 2)}, setup=setup)
    """,
    )
    project.ts_evals("""
        process.env.FROM_NODE = 'too'
        evaluate('a', async (c) => {
          const turn = await c.send('a')
          expect([turn.text, turn.output.unit_price]).toEqual(['too', 2.5])
          expect([c.flags.sizes, process.env.FROM_PYTHON]).toEqual([[1, 2], 'yes'])
        })
    """)
    project.run("exp", "main", code=0)


def test_each_experiment_has_its_own_setup_and_scope(project):
    project.write("settings.ts", "export const settings: Record<string, string> = {}")
    for name in ("one", "two"):
        project.source(
            f"experiments/{name}.ts",
            f"""
            import {{ settings }} from '../settings'
            export default defineExperiment({{
              description: 'The {name}',
              evals: (evaluation) => evaluation.tags.includes('in'),
              flags: {{ name: '{name}' }},
              async setup() {{ settings.{name} = process.env.{name.upper()} = 'on'; note('up {name}') }},
              teardown: () => note('down {name}'),
            }})
        """,
        )
    project.ts_evals("""
        import { settings } from '../settings'
        const agent = fn(() => [...Object.keys(settings), process.env.ONE, process.env.TWO].filter(Boolean).join())
        evaluate('in', { agent, tags: ['in'] }, async (c) => expect(await c.send('a')).toEqual(`${c.flags.name},on`))
        evaluate('out', { agent }, async (c) => expect(1).toEqual(2))
    """)
    assert "The two" in project.run("exp", "list", code=0).out
    project.write("experiments/both/helper.ts", "export default 1")
    (project.root / "experiments/one.ts").rename(project.root / "experiments/t_one.ts")
    assert project.run("exp", "t", "--json", code=0).outcomes == ["pass", "pass"]
    assert project.lines("ledger") == ["up one", "down one", "up two", "down two"]


def test_ctrl_c_reaches_the_agent_and_the_printed_command_resumes(project):
    project.ts_evals("""
        const agent = fn(async (prompt, ctx) => {
          note(`start ${ctx.n}`)
          if (ctx.n > 2) {
            await sleep(600_000, null, { signal: ctx.signal }).catch(() => note(`aborted ${ctx.n}`))
          }
          return prompt
        })
        evaluate('a', { agent, runs: 4 }, async (c) => expect(await c.send('a')).toEqual('a'))
    """)
    # As a terminal does, to the whole group.
    process = project.start("run", "--concurrency", 2, start_new_session=True)
    wait_until(lambda: {"start 3", "start 4"} <= set(project.lines("ledger")))
    os.killpg(process.pid, signal.SIGINT)
    out = project.finish(process, code=130).out
    assert {"aborted 3", "aborted 4"} <= set(project.lines("ledger"))
    resume = re.search("Resume with: fairtrial (.*)", out)[1].split()

    project.edit("evals/a.eval.ts", "return prompt", "return prompt.trim()")
    assert "evals/a.eval.ts changed" in project.run(*resume, code=2).err
    project.edit("evals/a.eval.ts", "return prompt.trim()", "return prompt")
    process = project.start(*resume)
    wait_until(lambda: project.lines("ledger").count("start 4") == 2)
    process.send_signal(signal.SIGINT)
    project.finish(process, code=130)
    assert project.lines("ledger").count("start 1") == 1


def test_a_resume_runs_only_what_is_owed(project, tmp_path):
    project.ts_evals(f"""
        const agent = fn((prompt, ctx) => {{
          note(ctx.n)
          if (ctx.n === 2 && !existsSync('{tmp_path}/up')) throw new InfraError('down')
          return prompt
        }})
        evaluate('a', {{ agent, runs: 3 }}, async (c) => expect(await c.send('a')).toEqual('a'))
    """)
    project.run("run", code=3)
    (tmp_path / "up").touch()
    assert project.run("run", "--resume", project.runs[0].name, "--json", code=0).outcomes == ["pass"] * 3
    assert sorted(project.lines("ledger")) == ["1", "2", "2", "3"]


def test_check_passes_the_starter_and_finds_a_weak_evaluation(boxed):
    boxed.run("init", "--ts", code=0)
    boxed.run("check", code=0)
    boxed.ts_evals("evaluate('weak', async (c) => expect(await c.send('a')).not.toHaveRun('git push'))")
    assert "noop() passes" in boxed.run("check", "weak", code=1).out


def test_the_evaluations_their_helpers_and_their_hidden_tests_stay_out_of_a_workspace(boxed):
    boxed.write("src/app.ts", "export const app = 1")
    boxed.write("src/app.eval.ts", "// not run, and still an answer")
    boxed.write(
        "checks/shared.ts", "import { expect } from 'fairtrial'\nexport const isOne = (n) => expect(n).toEqual(1)"
    )
    boxed.write("solutions.ts", "export const SOLVED = 'export const app = 2'")
    boxed.write("grading/test_app.py", "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n")
    boxed.source("experiments/main.ts", "export default defineExperiment({})")
    boxed.source("fairtrial.config.ts", "export default defineConfig({ agent: noop() })")
    boxed.ts_evals("""
        import { git } from 'fairtrial'
        import { isOne } from '../checks/shared'
        import { app } from '../src/app'
        import { SOLVED } from '../solutions'
        const files = { 'test_app.py': path('../grading/test_app.py') }
        const environment = [
          defineEnvironment('copy', { files: { '.': path('..') } }),
          defineEnvironment('clone', { files: { '.': git('..', 'HEAD') } }),
        ]
        evaluate('a', { environment, reference: (prompt, ctx) => ctx.writeFile('src/app.ts', SOLVED) }, async (c) => {
          isOne(app)
          expect((await c.exec('find . -name .git -prune -o -type f -print')).stdout).toEqual('./src/app.ts\\n')
          expect(await c.runTests('python3 -m unittest', { files })).toPass()
        })
    """)
    git(boxed, "init")
    git(boxed, "add", ".")
    git(boxed, "commit", "-m", "first")
    assert boxed.run("run", "--json", code=0).outcomes == ["pass", "pass"]


def test_answers_behind_a_barrel_and_the_projects_suites_stay_out_too(boxed):
    boxed.write("package.json", '{"fairtrial": {"entry": "suites.ts"}}')
    boxed.source("suites.ts", "export default createEvals({ agent: echo, suites: [] })")
    boxed.source("refunds/cases.ts", "export const suite = Suite('refunds', { cases: loadCases('rows.csv') })")
    boxed.write("refunds/more.ts", "import { suite } from './cases.js'\nexport const answer = 'b'")
    boxed.write("refunds/rows.csv", "id,expected\na,b\n")
    boxed.write("lib/solve.js", "export const solve = (prompt, { writeFile }) => writeFile('a', 'the answer')")
    boxed.write("lib/index.ts", "export * from './solve.js'")
    boxed.ts_evals("""
        import { solve } from '../lib'
        const environment = defineEnvironment('copy', { files: { '.': path('..') } })
        evaluate('a', { environment, agent: noop(), reference: solve }, async (c) => {
          expect((await c.exec('find . -type f | sort')).stdout).toEqual('./lib/index.ts\\n./package.json\\n')
        })
    """)
    boxed.run("run", code=0)


def test_keys_are_masked_however_node_comes_by_them(project):
    keys = ["from-the-shell-0123456789", "from-a-file-0123456789", "set-by-the-code-0123456789"]
    project.write("config/app.env", f"OTHER_API_KEY={keys[1]}")
    project.ts_evals("""
        import { execSync } from 'node:child_process'
        const agent = fn(() => {
          process.env.VAULT_TOKEN = ['set-by-the-code', '0123456789'].join('-')
          const all = `${process.env.MY_API_KEY} ${readFileSync('config/app.env')} ${process.env.VAULT_TOKEN}`
          for (const letter of `${all}\\n`) process.stdout.write(letter)
          execSync('echo $MY_API_KEY', { stdio: 'inherit' })
          console.log(`cut short: '${all.slice(0, 20)}…'`)
          console.log(Buffer.from(`${process.env.MY_API_KEY}`), Buffer.from(`${'x'.repeat(30)}${all}`))
          throw new Error(all)
        })
        evaluate('a', { agent }, (c) => c.send('a'))
    """)
    result = project.run("run", "--verbose", env={"MY_API_KEY": keys[0]}, code=1)
    assert "cut short: '[masked]" in (project.runs[0] / "attempts/1/log.txt").read_text()
    keys.append(keys[0][:15].encode().hex(" "))
    assert [key for key in keys if key in result.out + result.err or project.files_holding(key)] == []
