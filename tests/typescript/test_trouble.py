"""What can go wrong in Node gets a clear outcome, and costs no other attempt its result."""

import os
import signal
from pathlib import Path

import pytest
from support.project import wait_until

BYSTANDERS = """
const patient = fn(async (prompt, ctx) => {
  ctx.state.turns = (ctx.state.turns ?? 0) + 1
  await sleep(400)
  return `${prompt} ${ctx.state.turns}`
})
evaluate('bystander', { agent: patient, runs: 2, timeout: 30 }, async (c) => {
  await c.send('a')
  expect(await c.send('b')).toEqual('b 2')
})
"""


def endings(result):
    """By evaluation, the outcome, the cause, the message and the place of its first attempt."""
    found = {}
    for name, evaluation in result.evaluations.items():
        attempt = evaluation["cells"][0]["attempts"][0]
        error = attempt.get("error") or {}
        at = error.get("at") or next((each["at"] for each in attempt["assertions"]), None)
        found[name] = (attempt["outcome"], error.get("cause"), error.get("message", ""), at)
    return found


# The outcome with its cause, part of the message, and the body.
IN_ONE_ATTEMPT = {
    "throws": ("fail raised", "TypeError: Cannot read", "(await c.send('a')).output.size"),
    "throws text": ("fail raised", "no Error was thrown: 'plain'", "throw 'plain'"),
    "exits": ("fail raised", "process.exit(0) was called", "try { process.exit(0) } catch {} expect(1).toEqual(1)"),
    "exits later": ("fail raised", "process.exit(3)", "setTimeout(() => process.exit(3)); await sleep(5000)"),
    "rejects": ("fail raised", "Nothing handled a rejected promise: Error: no", "Promise.reject(new Error('no'))"),
    "rejects later": (
        "fail raised",
        "Error: late",
        "sleep(1).then(() => { throw new Error('late') }); await sleep(5000)",
    ),
    "a callback throws": ("fail raised", "Nothing caught", "setTimeout(() => { null.x }); await sleep(5000)"),
    "never ends": ("fail timeout", "used up the timeout", "await new Promise(() => {})"),
    "forEach": (
        "fail unchecked",
        "Write `await`",
        "[1].forEach(async (n) => { await sleep(50); expect(n).toEqual(2) })",
    ),
    "a dropped helper": (
        "fail unchecked",
        "Write `await` before it",
        "const ask = async () => { await c.send('a') }; ask()",
    ),
    "every": ("fail unchecked", "does not wait", "assert([1].every(async (n) => n === 2))"),
    "every, by name": ("fail unchecked", "does not wait", "const ok = async () => false; assert([1].every(ok))"),
    "every, of promises": ("fail unchecked", "does not wait", "assert([0].map(async (n) => n).every(Boolean))"),
    "a library's every": (
        "fail unchecked",
        "does not wait",
        "const _ = { every: (all, f) => all.every((n) => Boolean(f(n))) }; assert(_.every([0], async (n) => n))",
    ),
    "a template": ("fail unchecked", "in place of its result", "expect(`${sleep(1, 'a')}`).not.toContain('a')"),
    "a comparison": ("fail unchecked", "in place of its result", "assert(!(sleep(1, 9) > 5))"),
    "a field": (
        "fail unchecked",
        "in place of its result",
        "const f = async () => ({ a: 1 }); assert(!f()?.a)",
    ),
    "a variable's field": ("fail unchecked", "in place of", "const r = sleep(1, { a: 1 }); assert(!r.a?.b)"),
    "a method": (
        "fail unchecked",
        "in place of",
        "const o = { async ok() { return false } }; assert(o.ok() !== false)",
    ),
    "kept promises": ("fail unchecked", "does not wait", "assert([0].map(async (n) => n).filter(Boolean).length)"),
    "given to assert": ("fail unchecked", "in place of", "assert.notEqual(sleep(1, false), false)"),
    "a missing export": ("infra error evaluation", "gone is imported, but", "gone()"),
    "a condition": (
        "fail unchecked",
        "in place of its result",
        "const ok = async () => false; if (!ok()) throw 1; assert(1)",
    ),
    "a tested variable": (
        "fail unchecked",
        "in place of its result",
        "const f = async () => 0, ok = f(); assert(ok ? 1 : 0)",
    ),
    "an awaited map": ("fail unchecked", "Write `await`", "await [50].map((n) => sleep(n))"),
    "an unused promise": ("fail unchecked", "Write `await`", "const done = sleep(50)"),
    "checks behind void": (
        "fail unchecked",
        "before the checks",
        "const f = async () => expect(await sleep(50)); void f()",
    ),
    "a frozen error": ("fail raised", "Error: cold", "throw Object.freeze(new Error('cold'))"),
    "a dropped then": ("fail unchecked", "Write `await`", "sleep(50).then(() => expect(1).toEqual(2))"),
    "a dropped timer": ("fail unchecked", "before the checks", "setTimeout(() => expect(1).toEqual(2), 50)"),
    "a matcher that is not called": ("fail unchecked", "no matcher", "expect(0).not.toBeTruthy"),
    "jest's matcher": ("infra error evaluation", "no matcher 'toBe'", "expect(1).toBe(1)"),
    "a misspelt field": ("infra error evaluation", "'txt'. Did you mean 'text'", "expect((await c.send('a')).txt)"),
    "python's name": ("infra error evaluation", "Did you mean 'readFile'", "await c.read_file('a')"),
    "an unknown option": ("infra error evaluation", "Did you mean 'timeout'", "await c.exec('true', { timout: 1 })"),
    "bare arguments": ("infra error evaluation", "under `input`", "expect(c).not.toHaveCalled('a', { city: 'x' })"),
    "an unknown name": ("infra error evaluation", "nowhere is not defined", "expect(nowhere).toEqual(1)"),
    "undefined to look for": ("infra error evaluation", "given undefined", "expect(['a']).not.toContain({}.typo)"),
    "undefined deep inside": (
        "infra error evaluation",
        "given undefined",
        "expect({ a: 1 }).toContain({ a: {}.typo })",
    ),
    "a missing module": ("infra error evaluation", "Cannot find module './gone'", "await import('./gone')"),
}
IN_AN_AGENT = {
    "agent throws": ("fail agent", "RangeError: too far", "throw new RangeError('too far')"),
    "agent exits": ("fail agent", "process.exit(1) was called", "process.exit(1)"),
    "agent rejects": ("fail agent", "Error: lost", "Promise.reject(new Error('lost')); return 'a'"),
    "agent asserts": ("fail agent", "AssertionError", "assert.equal(1, 2)"),
    "agent is refused": ("infra error connection", "ECONNREFUSED", "await fetch(`http://127.0.0.1:${CLOSED}/`)"),
}


def test_each_kind_of_trouble_ends_only_its_own_attempt_and_names_its_line(project, site):
    site.close()
    source = [f"const CLOSED = {site.port}", BYSTANDERS]
    for name, (_, _, body) in IN_ONE_ATTEMPT.items():
        source.append(f"evaluate({name!r}, {{ agent: fn(echo), timeout: 2 }}, async (c) => {{ {body} }})")
    for name, (_, _, body) in IN_AN_AGENT.items():
        agent = f"fn(async () => {{ {body} }})"
        source.append(f"evaluate({name!r}, {{ agent: {agent} }}, async (c) => expect(await c.send('a')).toEqual('a'))")
    # The compiler moves this to the top.
    project.ts_evals("\n".join([*source, "import { gone } from 'node:os'"]))
    result = project.run("run", "--json", "--concurrency", 50, code=1)
    found = endings(result)
    for name, (ending, words, _) in (IN_ONE_ATTEMPT | IN_AN_AGENT).items():
        outcome, cause, message, at = found[name]
        assert (f"{outcome} {cause}", words in message) == (ending, True), (name, found[name])
        assert at == project.place("evals/a.eval.ts", f"evaluate({name!r}") or name == "throws text", name
    assert result.outcomes[:2] == ["pass", "pass"]


SOUND = {
    "a stream's forEach": "await Readable.from([1]).forEach(async () => { await sleep(5); n++ })",
    "its error": "await Readable.from([1]).forEach(async () => { throw 1 }).catch(() => n++)",
    "a listener that removes itself": "e.on('x', function h() { n++; e.off('x', h) }); e.emit('x'); e.emit('x')",
    "caught elsewhere": "let p; const go = () => (p = Promise.reject(1)); go(); await p.catch(() => n++)",
    "a loop in an arrow": "const each = (all) => all.forEach(() => n++); each([1]); e.none?.list.forEach(() => n++)",
    "picked promises": "await Promise.all([sleep(1), false].filter(Boolean).filter((p) => p)); n++",
    "a library that waits": "const all = { every: async (_, f) => f() }; await all.every([], async () => n++)",
    "one promise twice": "const p = sleep(1); assert.equal(p, p); await assert.doesNotReject(p); n++",
    "then": "const f = async () => 1; await f().then(() => n++)",
    "a cache": "const m = new Map([[1, sleep(1)]]), p = m.get(1); assert(p); await p; n++",
    "a search of it": "const m = new Map([[1, sleep(1)]]); n = [1].filter((k) => m.get(k)).length",
    "a promise with more": "const f = () => Object.assign(sleep(1), { id: 1 }); n = f().id",
    "handled in a loop": "[1].forEach(() => upload().catch(() => {})); upload().catch(() => {}).finally(() => {}); n++",
    "void before a loop": "void [1].forEach(async () => { await upload() }); n++",
    "void": "void upload(); n++",
    "catch": "upload().catch(() => {}); n++",
    "a race": "await Promise.any([upload(), sleep(1)]); n++",
    "a timer": "setTimeout(() => upload()); await sleep(20); n++",
    "a deadline": "await new Promise((done, fail) => { sleep(3000).then(fail); done(n++) })",
}


def test_code_that_forgets_nothing_keeps_its_meaning_and_passes(project):
    start = """
        import { EventEmitter } from 'node:events'
        import { Readable } from 'node:stream'
        async function upload() { sleep(3000); assert.ok(await sleep(3000, true)) }
    """
    bodies = {
        name: f"let n = 0; const e = new EventEmitter(); {code}; expect(n).toEqual(1)" for name, code in SOUND.items()
    }
    lines = [f"evaluate({name!r}, {{ agent: noop() }}, async () => {{ {body} }})" for name, body in bodies.items()]
    project.ts_evals("\n".join([start, *lines]))
    assert project.run("run", "--json", code=0).outcomes == ["pass"] * len(SOUND)


def test_the_worker_of_a_shared_queue_may_not_check(project):
    project.ts_evals("""
        import fastq from 'fastq'
        const check = async (text) => expect(text).toEqual('a')
        const queue = fastq.promise(check, 1)
    """)
    text = project.run("run", code=2).err
    assert project.place("evals/a.eval.ts", "fastq.promise") in text
    assert "cannot tell which attempt" in text


def test_a_mistaken_assertion_ends_its_body_before_another_turn_and_a_result_can_be_read(project):
    project.ts_evals("""
        const agent = fn((prompt) => { note(prompt); return prompt })
        evaluate('mistaken', { agent }, async (c) => {
          expect('a').toContain('')
          expect(1).toEqual(2)
          await c.send('a')
        })
        evaluate('read', { agent }, async (c) => { if (!expect(1).toEqual(2)) await c.send('b') })
    """)
    result = project.run("run", "--json", code=1)
    assert (result.outcomes, project.lines("ledger")) == (["infra error", "fail"], ["b"])


def test_node_assert_counts_and_knows_a_failed_command_from_an_object(boxed):
    boxed.ts_evals("""
        group('g', { agent: noop() }, () => {
          evaluate('holds', async (c) => { assert.deepEqual([1], [1]); assert(await c.exec('true')) })
          evaluate('differs', async (c) => { assert.equal('a', 'b'); note('went on') })
          evaluate('a command', async (c) => assert.ok(await c.exec('false')))
          evaluate('a promise', async (c) => assert(sleep(1)))
          evaluate('in expect', async (c) => expect(sleep(1)).toBeTruthy())
        })
    """)
    result = boxed.run("run", "--json", code=1)
    assert result.outcomes == ["pass", "fail", "fail", "fail", "fail"]
    assert result.evaluations["holds"]["outcome"] == "pass"
    [failed] = result.attempts[1]["assertions"]
    assert (failed["at"], failed["actual"], failed["expected"]) == (
        boxed.place("evals/a.eval.ts", "differs"),
        "'a'",
        "'b'",
    )
    assert all("`await`" in attempt["assertions"][-1]["message"] for attempt in result.attempts[3:])
    assert not boxed.lines("ledger")


def test_what_attempts_share_does_not_mix_their_verdicts(project):
    project.ts_evals("""
        const jobs: (() => void)[] = []
        let worker
        const queue = (job) => new Promise((done) => {
          jobs.push(() => done(job()))
          worker ??= setInterval(() => jobs.shift()?.(), 5).unref()
        })
        const cases = [{ key: 'good' }, { key: 'bad' }, { key: 'good too' }]
        evaluate('a queue', { agent: fn(echo), cases }, async (c, row) => {
          const { text } = await c.send(row.key)
          expect(text).toBeTruthy()
          await queue(() => { expect(text).toContain('good') })
          await sleep(200)
        })
        let isBusy = false
        const waiting: (() => void)[] = []
        const limit = (job) => new Promise((done) => {
          const run = () => { job().then(done).finally(() => { isBusy = waiting.length > 0; waiting.shift()?.() }) }
          isBusy ? waiting.push(run) : run()
          isBusy = true
        })
        evaluate('a limiter', { agent: noop(), runs: 2 }, async () => {
          await limit(async () => { await sleep(300); expect(1).toEqual(1) })
        })
        let failure
        evaluate('an error', { agent: noop(), runs: 2 }, async (c) => {
          failure ??= c.readFile('gone').catch((error) => error)
          throw await failure
        })
        evaluate('on purpose', { agent: noop() }, async () => { void sleep(5000); expect(1).toEqual(1) })
    """)
    outcomes = project.run("run", "--json", code=1).outcomes
    assert outcomes[:5] == ["pass", "fail", "pass", "pass", "pass"]
    assert "pass" not in outcomes[5:7] and outcomes[7] == "pass"


def test_endless_loops_time_out_alone(project):
    project.ts_evals(
        BYSTANDERS
        + """
evaluate('in a body', { agent: noop(), timeout: 0.5 }, async (c) => {
  console.log('before the loop')
  await sleep(100)
  while (true) {}
})
evaluate('in an agent', { agent: fn(async () => { for (;;) await null }), timeout: 0.5 }, (c) => c.send('a'))
evaluate('in a regex', { agent: noop(), timeout: 0.5 }, async (c) => expect(`${'a'.repeat(60)}!`).toMatch(/^(a+)+$/))
"""
    )
    result = project.run("run", "--json", code=1)
    assert result.outcomes == ["pass", "pass", "fail", "fail", "fail"]
    assert [attempt["error"]["cause"] for attempt in result.attempts[2:]] == ["timeout"] * 3
    assert "before the loop" in (project.runs[0] / "attempts/3/log.txt").read_text()


def test_the_time_for_which_one_attempt_blocks_node_is_its_own(project):
    project.ts_evals("""
        import { execSync } from 'node:child_process'
        evaluate('quick', { agent: fn(async () => { await sleep(300); return 'a' }), timeout: 2 }, async (c) => {
          expect(await c.send('a')).toStayWithin({ seconds: 2 })
        })
        evaluate('blocks', { agent: fn(() => String(execSync('sleep 3'))) }, async (c) => {
          expect((await c.send('a')).seconds).toBeAtLeast(3)
        })
    """)
    assert project.run("run", "--json", code=0).outcomes == ["pass", "pass"]


@pytest.mark.parametrize("death", ["process.kill(process.pid, 'SIGKILL')", "process.reallyExit(7)"])
def test_a_death_of_node_is_the_infra_error_of_its_cause_and_no_turn_is_paid_for_twice(boxed, site, death):
    boxed.ts_evals(
        BYSTANDERS
        + f"""
const paid = command(['python3', '-c', `import urllib.request as u, time; u.urlopen('{site.url}'); time.sleep(0.5)`])
evaluate('paid', {{ agent: paid, egress: 'allow-all' }}, async (c) => {{
  expect(await c.exec('echo once >> file')).toSucceed()
  await c.send('first')
  const second = c.send('second')
  writeFileSync('under way', '')
  await second
  expect(await c.readFile('file')).toMatch(/^once\\n$/)
}})
evaluate('fatal', {{ agent: fn(async () => {{
  while (!existsSync('under way')) await sleep(10)
  await sleep(50)
  {death}
}}) }}, (c) => c.send('a'))
"""
    )
    result = boxed.run("run", "--json", "--concurrency", 8, code=3)
    assert result.outcomes == ["pass", "pass", "pass", "infra error"]
    assert len(result.attempts[2]["assertions"]) == len(site.requests) == 2
    message = result.attempts[3]["error"]["message"]
    assert ("SIGKILL" if "kill" in death else "exited with 7") in message


def test_another_process_repeats_the_setup_and_runs_the_code_that_was_first_loaded(project):
    project.write("state.ts", "export const state = { word: 'unset' }\nexport const version = 'first'\n")
    project.source(
        "experiments/main.ts",
        """
        import { state } from '../state'
        export default defineExperiment({ concurrency: 1, setup() { state.word = 'set' } })
    """,
    )
    project.ts_evals("""
        import { state, version } from '../state'
        evaluate('fatal', { agent: fn(() => {
          writeFileSync('state.ts', readFileSync('state.ts', 'utf8').replace('first', 'edited'))
          process.kill(process.pid, 'SIGKILL')
        }) }, (c) => c.send('a'))
        evaluate('next', { agent: noop() }, async (c) => expect([state.word, version]).toEqual(['set', 'first']))
    """)
    assert project.run("exp", "main", "--json", code=3).outcomes == ["infra error", "pass"]


def test_a_death_is_seen_past_a_child_and_each_case_finds_its_own_function_again(project):
    project.ts_evals("""
        import { spawn } from 'node:child_process'
        evaluate('fatal', { agent: fn(() => {
          spawn('sleep', ['600'], { stdio: 'inherit' })
          writeFileSync('died', '')
          process.kill(process.pid, 'SIGKILL')
        }) }, (c) => c.send('a'))
        const cases = ['a', 'b', 'c'].map((key) => ({ key, own: () => key }))
        if (existsSync('died')) cases.reverse()
        evaluate('next', { agent: noop(), cases }, async (c, row) => expect(row.own()).toEqual(row.key))
    """)
    assert project.run("run", "--json", "--concurrency", 1, code=3).outcomes == ["infra error", *["pass"] * 3]


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def test_a_kill_of_the_run_leaves_no_node_even_in_a_loop(project):
    project.ts_evals("evaluate('a', { agent: noop() }, async () => { note(process.pid); while (true) {} })")
    process = project.start("run")
    [pid] = wait_until(lambda: project.lines("ledger"))
    os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid))
