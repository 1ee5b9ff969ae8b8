// The `c` of a body and the `ctx` of an agent. Each method is a request to the engine, which checks its arguments.

import { Awaited } from './awaiting.ts'
import { type Attempt, ask, askLater, type Call, currentCall, NEEDS_PLACE, tell } from './calls.ts'
import { here, placeOf } from './places.ts'
import { decodeFor, owners } from './results.ts'
import { refuseUnknownNames } from './strictness.ts'
import { encode, forms } from './values.ts'

const NEAREST_FRAMES = 6
const callOf = Symbol('call')
const receiver = Symbol('receiver')

function now(calls: SandboxCalls, request: string, ...given: unknown[]): unknown {
  const call = calls[callOf]()
  return decodeFor(call, ask(call, request, [calls[receiver], ...given.map((each) => encode(each))]))
}

/** Methods are getters of functions, so that they can be destructured. */
function awaited(calls: SandboxCalls, request: string) {
  return (...given: unknown[]) => later(calls, request, given)
}

function later(calls: SandboxCalls, request: string, given: unknown[]): Promise<unknown> {
  const call = calls[callOf]()
  const site = here(NEEDS_PLACE.has(request) ? undefined : NEAREST_FRAMES)
  const answer = askLater(call, request, [calls[receiver], ...given.map((each) => encode(each))], site)
  const work = answer.then((data) => decodeFor(call, data))
  if (!call.isChecking) return work
  return Awaited.of(call, { matcher: 'await', label: '', site, why: 'this call on `c` was never awaited' }, work)
}

abstract class SandboxCalls {
  abstract [callOf](): Call
  abstract get [receiver](): 'c' | 'ctx'
  #flags: unknown

  get flags() {
    this.#flags ??= now(this, 'flags')
    return this.#flags
  }
  get n() {
    return this[callOf]().attempt?.n
  }
  get exec() {
    return awaited(this, 'exec')
  }
  get readFile() {
    return awaited(this, 'read_file')
  }
  get readBytes() {
    return awaited(this, 'read_bytes')
  }
  get writeFile() {
    return awaited(this, 'write_file')
  }
  get upload() {
    return awaited(this, 'upload')
  }
  get score() {
    return (name: unknown, value: unknown, options?: unknown) => {
      ask(this[callOf](), 'score', [this[receiver], encode(name), encode(value), encode(options)], placeOf(here()))
    }
  }
}
refuseUnknownNames(SandboxCalls, 'There is no method or field')

export class Context extends SandboxCalls {
  readonly #call: Call

  constructor(call: Call) {
    super()
    this.#call = call
    forms.set(this, { $: 'c', attempt: call.attempt?.id })
    owners.set(this, call)
  }

  [callOf]() {
    return this.#call
  }
  get [receiver]() {
    return 'c' as const
  }
  get turns() {
    return now(this, 'turns')
  }
  get send() {
    return awaited(this, 'send')
  }
  get resume() {
    return awaited(this, 'resume')
  }
  get runTests() {
    return awaited(this, 'run_tests')
  }
  get judge() {
    return awaited(this, 'judge')
  }
  get observe() {
    return (...given: unknown[]) => void now(this, 'observe', ...given)
  }
}

export class AgentContext extends SandboxCalls {
  readonly #attempt: Attempt
  #case: unknown
  #isListening = false
  resume: unknown = undefined

  constructor(attempt: Attempt) {
    super()
    this.#attempt = attempt
  }

  /** A shared queue or emitter may run this attempt's code in the context of another. */
  [callOf]() {
    const call = currentCall()
    return call?.attempt === this.#attempt && call.isOpen ? call : (this.#attempt.latest as Call)
  }
  get [receiver]() {
    return 'ctx' as const
  }
  get case() {
    this.#case ??= now(this, 'case') ?? undefined
    return this.#case
  }
  get environment() {
    return now(this, 'environment')
  }
  get history() {
    return now(this, 'turns')
  }
  get state() {
    return this.#attempt.state
  }
  set state(value) {
    this.#attempt.state = value
  }
  get signal() {
    if (!this.#isListening) tell(this[callOf](), 'listen')
    this.#isListening = true
    return this.#attempt.aborter.signal
  }
  get model() {
    return awaited(this, 'model')
  }
}
