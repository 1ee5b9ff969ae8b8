// A forgotten `await` ends a body before its checks have run. Here each such case leaves a loose end.

import { AsyncLocalStorage } from 'node:async_hooks'
import { inspect } from 'node:util'
import { type Call, currentCall, type LooseEnd, within } from './calls.ts'
import { here, isCalledByProject } from './places.ts'

type Callback = (...given: unknown[]) => unknown

const UNFINISHED = 'the body ended before the checks here had run'
const DROPPED = 'the body ended before this had finished. Write `await` before it, or `void` if nothing depends on it'
const NEVER_WAITS = 'this method does not wait for an async function, and takes its promise for true'
const IS_NOT_ITS_RESULT = 'a promise is used here in place of its result. Write `await` before it'
const inBackground = new AsyncLocalStorage<boolean>()
const drivers = new WeakSet<Call>()

/** It is a loose end of its call until something awaits it. */
export class Awaited<T> extends Promise<T> {
  #loose: { call: Call; end: LooseEnd } | undefined

  static of<T>(call: Call, end: LooseEnd, work: Promise<T>): Promise<T> {
    const promise = new Awaited<T>((resolve, reject) => {
      work.then(resolve, (error) => {
        // The loose end says more than an unhandled rejection would.
        if (promise.#loose) promise.then(undefined, () => {})
        reject(error)
      })
    })
    promise.#loose = { call, end }
    call.looseEnds.add(end)
    return promise
  }

  static override get [Symbol.species]() {
    return Promise
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    if (onValue && this.#loose) {
      this.#loose.call.looseEnds.delete(this.#loose.end)
      this.#loose = undefined
    }
    return super.then(onValue, onError)
  }
}

export function looseEndsOf(call: Call): LooseEnd[] {
  // A handler would tell too, but would keep Node from reporting a rejection that nothing handles.
  const isPending = (promise: unknown) => /^[^{]*\{\s*<pending>/.test(inspect(promise, { depth: 0 }))
  return Array.from(call.looseEnds).filter(({ promise }) => !promise || isPending(promise))
}

/** Returns what ties it up. */
function leaveLooseEnd(why: string, promise?: Promise<unknown>): () => void {
  const call = currentCall()
  if (!call?.isChecking) return () => {}
  const end = { matcher: 'await', label: '', site: here(), why, promise }
  call.looseEnds.add(end)
  return () => call.looseEnds.delete(end)
}

/** It drives a queue for other attempts, and the promises that it drops are their work. */
function forgiveDropping(call: Call): void {
  drivers.add(call)
  for (const end of call.looseEnds) if (end.why === DROPPED) call.looseEnds.delete(end)
}

function dropped(value: unknown): unknown {
  const call = currentCall()
  if (!call?.isChecking || drivers.has(call) || inBackground.getStore()) return value
  for (const each of Array.isArray(value) && value[0] instanceof Promise ? value : [value]) {
    if (each instanceof Promise && !(each instanceof Awaited)) leaveLooseEnd(DROPPED, each)
  }
  return value
}

/** The callback of a method that never waits, with each item and what it returns for it shown to `see`. */
function watched(callback: unknown, receiver: unknown, see: (result: unknown, item: unknown) => void): unknown {
  const isBuiltIn = Array.isArray(receiver) || receiver instanceof Map || receiver instanceof Set
  if (!isBuiltIn || typeof callback !== 'function' || !currentCall()?.isChecking) return callback
  return function (this: unknown, ...given: unknown[]) {
    const result = Reflect.apply(callback, this, given)
    see(result, given[0])
    return result
  }
}

/** Unless it is awaited after all. Both `await` and `then` begin by asking a promise for its constructor. */
export function misused(value: unknown, why = IS_NOT_ITS_RESULT): void {
  if (!(value instanceof Promise) || !currentCall()?.isChecking || Object.hasOwn(value, 'constructor')) return
  const [tieUp, usual] = [leaveLooseEnd(why), value.constructor]
  const get = () => {
    tieUp()
    return usual
  }
  Reflect.defineProperty(value, 'constructor', { get, configurable: true })
}

/** It keeps its source, which a browser may be sent. */
function around(callback: Callback, run: (usual: () => unknown) => unknown): Callback {
  return new Proxy(callback, {
    apply: (_, self, given) => run(() => Reflect.apply(callback, self, given)),
    get: (_, name) => (name === 'toString' ? () => callback.toString() : Reflect.get(callback, name)),
  })
}

/** A template, a `+` and a `<` all take a promise by its text. */
export function noticePromisesAsText(): void {
  function asText(this: Promise<unknown>): string {
    if (currentCall()?.isChecking && isCalledByProject(here())) leaveLooseEnd(IS_NOT_ITS_RESULT)
    return Object.prototype.toString.call(this)
  }
  Object.defineProperty(Promise.prototype, 'toString', { value: asText, writable: true, configurable: true })
}

/** What the code that tracking.ts adds to the user's calls. */
export const TRACKERS = {
  /** An async function with checks in it begins. An `assert` in the background is only that work's own guard. */
  expects: () => leaveLooseEnd(UNFINISHED),
  asserts: () => (inBackground.getStore() ? undefined : leaveLooseEnd(UNFINISHED)),

  /** Work that is meant to go on with nothing waiting for it. */
  background: (run: () => unknown) => inBackground.run(true, run),

  /** Nothing takes what a call returned. */
  dropped,

  /** What a call returned is tested, or asked for these fields. */
  used(value: unknown, fields: string[]): unknown {
    if (value instanceof Promise && fields.some((name) => !(name in value))) misused(value)
    return value
  },

  /** What a function such as lodash's `every` returned, when it was given an async function. */
  tested(result: unknown): unknown {
    if (typeof result === 'boolean' || Array.isArray(result)) leaveLooseEnd(NEVER_WAITS)
    return result
  },

  /** A function with checks that is called once, later, as by a timer. */
  pending(callback: Callback): Callback {
    const done = leaveLooseEnd(UNFINISHED)
    return around(callback, (usual) => {
      done()
      return usual()
    })
  },

  /** The callback of `forEach`. */
  each: (callback: unknown, receiver: unknown) =>
    watched(callback, receiver, (result, item) => result === item || dropped(result)),

  /** That of `every`, `filter` and the like. */
  test: (callback: unknown, receiver: unknown) =>
    watched(callback, receiver, (result, item) => misused(callback === Boolean ? item : result, NEVER_WAITS)),

  /** A job. A queue that all attempts share would run it in the context of whichever came first. */
  job(callback: Callback): Callback {
    const call = currentCall()
    if (!call?.attempt) return callback
    return around(callback, (usual) => {
      const runner = currentCall()
      if (runner && runner.attempt !== call.attempt) forgiveDropping(runner)
      return call.isOpen ? within(call, usual) : usual()
    })
  },
}
