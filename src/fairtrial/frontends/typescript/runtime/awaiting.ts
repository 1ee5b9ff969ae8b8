// A forgotten `await` ends a body before its checks have run. Here each such case leaves a loose end.

import { type Call, currentCall, type LooseEnd, within } from './calls.ts'
import { here } from './places.ts'

type Callback = (...given: unknown[]) => unknown

const UNFINISHED = 'the body ended before the checks here had run'
const DROPPED = 'the body ended before this had finished. Write `await` before it, or `void` if nothing depends on it'
const NEVER_WAITS = 'this method does not wait for an async function, and takes its promise for true'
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

/** Returns what ties it up. */
function leaveLooseEnd(why: string, site = here()): () => void {
  const call = currentCall()
  if (!call?.isChecking) return () => {}
  const end = { matcher: 'await', label: '', site, why }
  call.looseEnds.add(end)
  return () => call.looseEnds.delete(end)
}

/** It drives a queue for other attempts, and the promises that it drops are their work. */
function forgiveDropping(call: Call): void {
  drivers.add(call)
  for (const end of call.looseEnds) if (end.why === DROPPED) call.looseEnds.delete(end)
}

function dropped(value: unknown, site?: Error): void {
  const call = currentCall()
  if (!call?.isChecking || drivers.has(call)) return
  for (const each of Array.isArray(value) && value[0] instanceof Promise ? value : [value]) {
    if (each instanceof Promise && !(each instanceof Awaited)) void each.finally(leaveLooseEnd(DROPPED, site))
  }
}

/** It keeps its source, which a browser may be sent. */
function around(callback: Callback, run: (usual: () => unknown) => unknown): Callback {
  return new Proxy(callback, {
    apply: (_, self, given) => run(() => Reflect.apply(callback, self, given)),
    get: (_, name) => (name === 'toString' ? () => callback.toString() : Reflect.get(callback, name)),
  })
}

/** What the code that compiling.ts adds to the user's calls. */
export const TRACKERS = {
  /** An async function with checks in it begins. */
  checks: () => leaveLooseEnd(UNFINISHED),

  /** A statement has dropped what its call returned. */
  dropped: (value: unknown) => dropped(value),

  /** A function with checks that is called once, later, as by a timer. */
  pending(callback: Callback): Callback {
    const done = leaveLooseEnd(UNFINISHED)
    return around(callback, (usual) => {
      done()
      return usual()
    })
  },

  /** That of `forEach`, which drops what it returns. */
  each(callback: unknown): unknown {
    if (typeof callback !== 'function' || !currentCall()?.isChecking) return callback
    const site = here()
    return around(callback as Callback, (usual) => dropped(usual(), site))
  },

  /** An async function that is given to `every`, `filter` and the like. */
  test(callback: Callback): Callback {
    const site = here()
    return (...given) => {
      if (Array.isArray(given[2])) leaveLooseEnd(NEVER_WAITS, site)
      return callback(...given)
    }
  },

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
