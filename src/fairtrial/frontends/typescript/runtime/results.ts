// What the calls on `c` give. The engine keeps the thing itself, and a matcher is given that and not this copy.

import { inspect } from 'node:util'
import { ask, type Call, currentCall } from './calls.ts'
import { refuseUnknownNames } from './strictness.ts'
import { decode, forms, makers, type Tagged } from './values.ts'

/** The call on whose behalf each was made. */
export const owners = new WeakMap<object, Call>()
let receiver: Call | undefined

export function decodeFor(call: Call | undefined, data: unknown): unknown {
  receiver = call
  return decode(data)
}

export function read(result: object, field: string, ...given: unknown[]): unknown {
  const call = owners.get(result) ?? currentCall()
  return decodeFor(call, ask(call, 'read', [forms.get(result), field, ...given]))
}

/** What a result's `ok` stands for, since every object is true in JavaScript. */
export class Result {}
refuseUnknownNames(Result, 'There is no field')

class Turn extends Result {
  output: unknown = undefined
  interrupt: unknown = undefined
  #later = new Map<string, unknown>()

  // These may be megabytes, and few bodies read them.
  get transcript() {
    return this.#once('transcript')
  }
  get modelCalls() {
    return this.#once('model_calls')
  }
  get diff() {
    return this.#once('diff')
  }

  #once(field: string): unknown {
    if (!this.#later.has(field)) this.#later.set(field, read(this, field))
    return this.#later.get(field)
  }

  toJSON() {
    return { ...this, transcript: this.transcript, diff: this.diff }
  }
}

class ExecResult extends Result {}
class Verdict extends Result {}
class TestResults extends Result {}

/** It fills in as the command goes on. */
class BackgroundResult extends Result {
  get exitCode() {
    return read(this, 'exit_code')
  }
  get stdout() {
    return read(this, 'stdout')
  }
  get stderr() {
    return read(this, 'stderr')
  }
  get timedOut() {
    return read(this, 'timed_out')
  }
  get ok() {
    return read(this, 'ok')
  }
}

class Diff extends String {
  /** It also sees the files that only the agent's own rule leaves out of the text. */
  override includes(text: string, position?: number): boolean {
    return super.includes(text, position) || (!position && (read(this, 'includes', String(text)) as boolean))
  }

  toJSON() {
    return String(this)
  }

  [inspect.custom]() {
    return inspect(String(this))
  }
}

function register(tag: string, make: (form: Tagged) => object): void {
  makers.set(tag, (form) => {
    const result = make(form)
    if (receiver) owners.set(result, receiver)
    forms.set(result, { $: 'held', id: form.id, attempt: receiver?.attempt?.id })
    // Not by assignment, which would go through the trap for unknown names.
    for (const [name, value] of Object.entries(form.fields as object)) {
      Object.defineProperty(result, name, { value: decode(value), enumerable: true, writable: true })
    }
    return result
  })
}

register('turn', () => new Turn())
register('exec', () => new ExecResult())
register('background', () => new BackgroundResult())
register('verdict', () => new Verdict())
register('tests', () => new TestResults())
register('diff', (form) => new Diff(form.text))
