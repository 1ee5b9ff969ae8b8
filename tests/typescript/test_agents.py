"""Agents, suites and judges in TypeScript, with the real AI SDK against the scripted model."""

import pytest
from support.model import Cut, Status

SDK = """
import { createOpenAI } from '@ai-sdk/openai'
import { generateText, stepCountIs, streamText, tool } from 'ai'
import { z } from 'zod'

const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: async () => ({ sky: 'clear' }) })
const tools = { weather }
const own = createOpenAI({ baseURL: `${process.env.OPENAI_BASE_URL}/v1` }).chat('gpt-5.5')
const ask = (model, prompt) => generateText({ model, prompt, tools, stopWhen: stepCountIs(3), maxRetries: 0 })
"""


@pytest.fixture
def sdk(project, model):
    project.link_node_modules()
    return project


def test_calls_are_seen_on_the_route_or_as_reported_and_are_otherwise_unknown(sdk, model):
    model.script = [("weather", {"city": "Oslo"}), "Clear."]
    sdk.ts_evals(
        SDK
        + """
const routed = fn(async (prompt, ctx) => {
  const { baseUrl, apiKey } = await ctx.model('openai')
  return (await ask(createOpenAI({ baseURL: baseUrl, apiKey }).chat('gpt-5.5'), prompt)).text
}, { id: 'routed' })
const reporting = fn(async (prompt) => {
  const { text, steps, totalUsage } = await ask(own, prompt)
  return { text, toolCalls: steps.flatMap((step) => step.toolResults), usage: { ...totalUsage, model: 'gpt-5.5' } }
}, { id: 'reporting' })
const silent = fn(async (prompt) => (await ask(own, prompt)).text, { id: 'silent' })

evaluate('a', { agent: [routed, reporting, silent] }, async (c) => {
  const turn = await c.send('Weather?')
  expect(turn).not.toHaveCalled('refund')
  expect(turn).toHaveCalled('weather', { input: { city: 'Oslo' }, times: 1 })
  expect(JSON.parse(turn.toolCalls[0].output)).toEqual({ sky: 'clear' })
})
"""
    )
    result = sdk.run("run", "--json", code=3)
    routed, reporting, silent = result.attempts
    assert (result.outcomes, silent["error"]["cause"]) == (["pass", "pass", "infra error"], "evidence"), result
    assert routed["usage"] == reporting["usage"] and routed["usage"]["usd"]


OWN_CLIENT = """
evaluate('a', { agent: fn(async (prompt) => {
  try {
    if (process.env.STREAM) return await streamText({ model: own, prompt, maxRetries: 0 }).text
    return (await ask(own, prompt)).text
  } catch (error) {
    return 'Sorry.'
  }
}) }, async (c) => expect(await c.send('a')).toEqual('done'))
"""


@pytest.mark.parametrize("env", [{}, {"STREAM": "1"}])
def test_a_providers_trouble_is_waited_out_and_is_never_the_agents_fail(sdk, model, env):
    sdk.ts_evals(SDK + OWN_CLIENT)
    model.faults = [Status(429, {"retry-after": "0"}), Status(503)]
    sdk.run("run", env=env | {"FAIRTRIAL_PATIENCE": "60s"}, code=0)
    model.faults = [Status(401)]
    [attempt] = sdk.run("run", "--json", env=env, code=3).attempts
    assert attempt["error"]["cause"] == "provider"


def test_a_stream_that_stops_without_its_ending_is_not_the_agents_fail(sdk, model):
    sdk.ts_evals(SDK + OWN_CLIENT)
    model.faults = [Cut]
    assert sdk.run("run", "--json", env={"STREAM": "1"}, code=3).outcomes == ["infra error"]


def test_a_missing_key_is_an_infra_error(sdk):
    sdk.ts_evals(
        SDK + "evaluate('a', { agent: fn(async (prompt) => (await ask(own, prompt)).text) }, (c) => c.send('a'))"
    )
    del sdk.env["OPENAI_API_KEY"]
    [attempt] = sdk.run("run", "--json", code=3).attempts
    assert "API key is missing" in attempt["error"]["message"]


def test_a_reply_of_the_wrong_shape_is_named(project):
    answers = {"42": "not number", "({ answer: 'a' })": "no field 'answer'", "new (class Result {})()": "not Result"}
    answers["({ text: 'a', output: sleep(1) })"] = "holds a promise"
    project.ts_evals(
        "\n".join(f"evaluate({each!r}, {{ agent: fn(() => {each}) }}, (c) => c.send('a'))" for each in answers)
    )
    for attempt, words in zip(project.run("run", "--json", code=3).attempts, answers.values(), strict=True):
        assert words in attempt["error"]["message"]


SUITES = """
import { z } from 'zod'

const Order = z.object({ colour: z.string().refine(async (colour) => colour !== 'red', 'is sold out') })
const buy = say('Buy a shirt', { expect: 'interrupt', output: z.object({ options: z.array(z.string()) }) })
const checked = (id, check) => ({ id, steps: [buy, resume('blue', { check })] })

export default createEvals({
  agent: async (message, ctx) => {
    if (ctx.resume === undefined) return { text: 'Which?', interrupt: { options: ['blue', 'red'] } }
    return { text: `Ordered for ${ctx.state.user.toUpperCase()}.`, output: { colour: ctx.resume } }
  },
  setup: async (ctx) => {
    if (ctx.case.id === 'no setup') throw new Error('no database')
    return { user: ctx.case.params.user ?? 'nobody', close: () => note(ctx.case.id) }
  },
  cleanup: (ctx) => ctx.state.close?.(),
  judge: async ({ answer, expected }) => ({ passed: answer === expected, reason: 'compared' }),
  suites: [
    Suite('orders', { cases: [
      Case('blue', { params: { user: 'ada' }, steps: [
        buy,
        resume(async (interrupt, ctx) => interrupt.options[0], { output: Order, expected: 'Ordered for ADA.' }),
      ] }),
      { id: 'red', steps: [buy, resume('red', { output: Order })] },
      { id: 'no setup', steps: [buy] },
      checked('expects', (turn, ctx) => { ctx.score('length', turn.text.length); expect(turn).toContain('NOBODY') }),
      checked('expects in vain', (turn) => expect(turn).toContain('ADA')),
      checked('asserts in vain', (turn) => assert.match(turn.text, /ADA/)),
      checked('finds nothing', (turn) => turn.text.match(/ADA/)),
      checked('lacks the field', (turn) => turn.output.isPaid),
      checked('lacks it after a check', (turn) => { expect(turn).toBeTruthy(); return turn.output?.isPaid }),
      checked('gives a reason', () => [false, 'too dear']),
    ] }),
  ],
})
"""


def test_a_suite_has_interrupts_schemas_checks_a_judge_setup_and_cleanup(project):
    project.link_node_modules()
    project.source("src/evals/index.ts", SUITES)
    project.write("package.json", '{"fairtrial": {"entry": "src/evals/index.ts"}}')
    assert "gives a reason" in project.run("app", "list", cwd="src", code=0).out
    result = project.run("app", "run", "--entry", "./src/evals/index.ts", "--json", code=1)
    assert result.outcomes == ["pass", "fail", "infra error", "pass", *["fail"] * 6], result
    failures = [[each for each in attempt["assertions"] if each["status"] == "failed"] for attempt in result.attempts]
    assert [len(each) for each in failures[4:]] == [1] * 6
    assert "at $.colour: is sold out" in failures[1][0]["message"] and "too dear" in failures[-1][0]["message"]
    assert failures[1][0]["at"] == project.place("src/evals/index.ts", "id: 'red'")
    assert result.attempts[2]["error"]["at"] == project.place("src/evals/index.ts", "no database")
    assert result.attempts[3]["scores"] == {"length": 19}
    assert len(project.lines("ledger")) == 9


def test_a_check_that_answers_with_an_object_or_a_list_is_read_for_its_verdict(project):
    project.source(
        "suites.ts",
        """
        const answers = [{ success: false }, { passed: true }, [true, false], [true], { found: 1 }]
        const cases = answers.map((answer, n) => Case(`c${n}`, { steps: [say('a', { check: () => answer })] }))
        export default createEvals({ agent: echo, suites: [Suite('s', { cases })] })
    """,
    )
    result = project.run("app", "run", "--entry", "suites.ts", "--json", code=1)
    assert result.outcomes == ["fail", "pass", "fail", "pass", "pass"]


def test_a_python_entry_may_call_its_suites_default(project):
    suites = "[Suite('s', cases=[Case('c', steps=[say('hi')])])]"
    project.source("app.py", f"from fairtrial.app import *\ndefault = Evals(agent=echo, suites={suites})")
    project.run("app", "run", "--entry", "app.py", code=0)
