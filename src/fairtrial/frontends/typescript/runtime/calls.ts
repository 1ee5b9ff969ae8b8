// A call is one function of the user's that the engine has asked us to run. All that it starts belongs to it.

import { AsyncLocalStorage, createHook } from 'node:async_hooks'
import { exchange, send } from './channel.ts'
import { type EngineError, fromEngine } from './errors.ts'
import { type Place, placeOf } from './places.ts'

const BEAT_MS = 25

export interface LooseEnd {
  matcher: string
  label: string
  site: Error
  why: string
  /** It is tied up once this has settled. */
  promise?: Promise<unknown> | undefined
}

export class Attempt {
  state: unknown = {}
  /** The newest call that was given its `ctx`. */
  latest: Call | undefined
  context: object | undefined
  readonly calls: Call[] = []
  #aborter: AbortController | undefined

  constructor(
    readonly id: number,
    readonly n: number,
  ) {}

  get aborter(): AbortController {
    this.#aborter ??= new AbortController()
    return this.#aborter
  }
}

export class Call {
  isOpen = true
  /** What it has begun and not finished. Were that left so, a negative assertion would pass on it. */
  readonly looseEnds = new Set<LooseEnd>()
  /** Those of its case that it has read. */
  readonly missingFields = new Set<string>()
  /** What its latest matcher gave, since an arrow function returns that without meaning to. */
  lastResult: boolean | undefined

  constructor(
    readonly id: number,
    readonly kind: string,
    readonly attempt: Attempt | undefined,
  ) {}

  get isChecking(): boolean {
    return this.kind === 'body' || this.kind === 'check' || this.kind === 'respond'
  }
}

const scope = new AsyncLocalStorage<Call>()
const answers = new Map<number, (isOk: boolean, value: unknown) => void>()
let questions = 0
let pulse: Int32Array
let running: Call | undefined

export function startPulse(given: Int32Array): void {
  pulse = given
  setInterval(() => Atomics.add(pulse, 0, 1), BEAT_MS).unref()
  createHook({ before: () => noteRunning(scope.getStore()) }).enable()
}

function noteRunning(call: Call | undefined): void {
  running = call
  pulse[1] = call?.id ?? 0
}

export function currentCall(): Call | undefined {
  return scope.getStore()
}

/** For an exception that has already unwound its context. */
export function latestRunning(): Call | undefined {
  return scope.getStore() ?? running
}

export function within<T>(call: Call, job: () => T): T {
  noteRunning(call)
  return scope.run(call, job)
}

/** Needs no answer. */
export function tell(call: Call | undefined, request: string, ...given: unknown[]): void {
  send(['tell', call?.id ?? 0, request, given])
}

/** Needs no answer, but the engine ends the call with any error. */
export function tellOrEnd(call: Call, request: string, given: unknown[], place: Place | null): void {
  send(['tell or end', call.id, request, given, place])
}

export function ask(call: Call | undefined, request: string, given: unknown[], place: Place | null = null): unknown {
  const [isOk, value] = exchange(['ask', call?.id ?? 0, request, given, place]) as [boolean, unknown]
  if (!isOk) throw fromEngine(value as EngineError)
  return value
}

export function askLater(call: Call, request: string, given: unknown[], site?: Error): Promise<unknown> {
  const id = ++questions
  send(['ask later', call.id, request, given, site && NEEDS_PLACE.has(request) ? placeOf(site) : null, id])
  return new Promise((resolve, reject) => {
    answers.set(id, (isOk, value) => (isOk ? resolve(value) : reject(fromEngine(value as EngineError, site))))
  })
}

/** These may be given a path that starts at the calling file. */
export const NEEDS_PLACE = new Set(['upload', 'run_tests'])

export function takeAnswer(id: number, isOk: boolean, value: unknown): void {
  answers.get(id)?.(isOk, value)
  answers.delete(id)
}
