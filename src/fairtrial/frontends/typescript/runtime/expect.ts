// `expect`. The engine's matchers decide. They ask us only what a regex or a schema says of a value.

import { types } from 'node:util'
import { Awaited } from './awaiting.ts'
import { ask, askLater, type Call, currentCall, type LooseEnd, tellOrEnd } from './calls.ts'
import { UsageError } from './errors.ts'
import { here, placeOf } from './places.ts'
import { decodeFor, owners } from './results.ts'
import { problemIn } from './schemas.ts'
import { refuseUnknownNames } from './strictness.ts'
import { AS_DATA, encode, forms, isSchema, type Tagged, type Treatment } from './values.ts'

const MATCHERS = `toEqual toContain toMatch toBeTruthy toBeAtLeast toBeAtMost toMatchSchema toSucceed toHaveChanged
  toHaveRun toHaveCalled toHaveCalledInOrder toStayWithin toHaveUsedSkill toPass`.split(/\s+/)
const OF_OTHER_RUNNERS = {
  toBe: 'toEqual(...)',
  toStrictEqual: 'toEqual(...)',
  toMatchObject: 'toContain({ ... })',
  toBeFalsy: 'not.toBeTruthy()',
  toBeNull: 'toEqual(null)',
  toBeUndefined: 'toEqual(null)',
  toBeDefined: 'not.toEqual(null)',
  toBeGreaterThan: 'not.toBeAtMost(...)',
  toBeGreaterThanOrEqual: 'toBeAtLeast(...)',
  toBeLessThan: 'not.toBeAtLeast(...)',
  toBeLessThanOrEqual: 'toBeAtMost(...)',
  toHaveBeenCalled: 'toHaveCalled(TOOL) of a turn',
  toHaveLength: 'toEqual(...) of its length',
}
const MOST_SPANS = 10_000

type Question = [what: 'search' | 'spans' | 'problem', asked: number, value: unknown]

/** The regexes and schemas of one assertion. */
class Oracles implements Treatment {
  private readonly all: object[] = []
  marksUndefined = false

  constructor(private readonly subject: unknown) {}

  get isEmpty(): boolean {
    return !this.all.length
  }

  special(value: object): Tagged | undefined {
    if (types.isRegExp(value))
      return { $: 'regex', id: this.all.push(value) - 1, text: value.source, flags: value.flags }
    return isSchema(value) ? { $: 'asked schema', id: this.all.push(value) - 1 } : AS_DATA.special(value)
  }

  answer(call: Call, [what, asked, value]: Question): unknown {
    const oracle = this.all[asked] as object
    if (what !== 'problem') return spansIn(value as string, oracle as RegExp, what === 'search' ? 1 : MOST_SPANS)
    // The engine's copy of an object has lost its class.
    const isOwn = typeof this.subject === 'object' && this.subject !== null && !forms.has(this.subject)
    const problem = problemIn(oracle, isOwn ? this.subject : decodeFor(call, value))
    if (problem instanceof Promise) {
      problem.catch(() => {})
      throw new UsageError("toMatchSchema takes no schema with async checks. Await the schema's own method instead.")
    }
    return problem
  }
}

/** Counted in code points, as the engine does. The copy has no `lastIndex` from an earlier use. */
function spansIn(text: string, regex: RegExp, most: number): [number, number][] {
  const spans: [number, number][] = []
  let [units, points] = [0, 0]
  const pointsTo = (end: number) => {
    points += text.slice(units, end).replace(/[\ud800-\udbff][\udc00-\udfff]/g, '_').length
    units = end
    return points
  }
  for (const match of text.matchAll(new RegExp(regex, regex.global ? regex.flags : `${regex.flags}g`))) {
    if (spans.push([pointsTo(match.index), pointsTo(match.index + match[0].length)]) === most) break
  }
  return spans
}

interface Subject {
  call: Call
  value: unknown
  isRequired: boolean
  /** Nothing reads what the matcher gives. */
  isAStatement: boolean
  end: LooseEnd
}

function check(subject: Subject, isNegated: boolean, matcher: string, given: unknown[]): boolean {
  const { call, value, isRequired, end } = subject
  call.looseEnds.delete(end)
  const oracles = new Oracles(value)
  const encoded = encode(value, oracles)
  oracles.marksUndefined = true
  // The engine's own meaning of a string there is a regex of Python's.
  const wanted = (matcher === 'toMatch' ? given.map(asRegex) : given).map((each) => encode(each, oracles))
  const request = [matcher, encoded, wanted, end.label, isNegated, isRequired, [...call.missingFields]]
  if (subject.isAStatement && oracles.isEmpty && matcher !== 'toHaveFile') {
    tellOrEnd(call, 'expect', request, placeOf(end.site))
    return true
  }
  let answer = ask(call, 'expect', request, placeOf(end.site))
  while (typeof answer !== 'boolean') {
    const { ticket, questions } = answer as { ticket: number; questions: Question[] }
    answer = ask(call, 'go_on', [ticket, questions.map((question) => oracles.answer(call, question))])
  }
  call.lastResult = answer
  return answer
}

function asRegex(pattern: unknown): unknown {
  if (typeof pattern !== 'string' || !pattern.trim()) return pattern
  try {
    return new RegExp(pattern)
  } catch (error) {
    throw new UsageError(`toMatch is written wrongly: ${(error as Error).message}.`)
  }
}

class Expectation {
  readonly #subject: Subject
  readonly #isNegated: boolean

  constructor(subject: Subject, isNegated: boolean) {
    this.#subject = subject
    this.#isNegated = isNegated
  }

  get not(): Expectation {
    return new Expectation(this.#subject, !this.#isNegated)
  }

  toHaveFile(...given: unknown[]): Promise<boolean> {
    const { call, end, value } = this.#subject
    const [path, content] = given
    call.looseEnds.delete(end)
    const work = askLater(call, 'look_up', [encode(value), encode(path)], end.site).then((ticket) => {
      return check(this.#subject, this.#isNegated, 'toHaveFile', [path, given.length > 1 ? content : null, ticket])
    })
    const label = end.label || String(path)
    return Awaited.of(call, { ...end, matcher: 'to_have_file', label, why: 'it was never awaited' }, work)
  }

  static {
    for (const matcher of MATCHERS) {
      const method = function (this: Expectation, ...given: unknown[]) {
        return check(this.#subject, this.#isNegated, matcher, given)
      }
      Object.defineProperty(Expectation.prototype, matcher, { value: method })
    }
  }
}
refuseUnknownNames(Expectation, 'There is no matcher', OF_OTHER_RUNNERS)

/** tracking.ts gives the last two where it can. To take a stack and to wait for the engine are most of its cost. */
function begin(
  value: unknown,
  label: unknown,
  isRequired: boolean,
  stack?: unknown,
  isAStatement = false,
): Expectation {
  const current = currentCall()
  const owner = typeof value === 'object' && value !== null ? owners.get(value) : undefined
  const call = owner?.isChecking && owner.isOpen && current?.kind !== 'agent' ? owner : current
  if (!call?.isChecking) throw new UsageError("expect() works only inside an evaluation's body.")
  if (!call.isOpen) throw new UsageError('expect() ran after its body had ended. Is an `await` missing?')
  const site = typeof stack === 'string' ? ({ stack } as Error) : here()
  const end = { matcher: 'expect', label: label ? String(label) : '', site, why: 'no matcher was called on it' }
  call.looseEnds.add(end)
  return new Expectation({ call, value, isRequired, isAStatement, end }, false)
}

export const expect = Object.assign(
  (value: unknown, label?: string, stack?: string, isAStatement?: boolean) =>
    begin(value, label, false, stack, isAStatement === true),
  {
    require: (value: unknown, label?: string) => begin(value, label, true),
  },
)
