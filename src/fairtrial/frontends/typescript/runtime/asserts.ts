// `node:assert` as the user's modules get it. An assertion that holds counts as a check, as one of `expect` does.

import { misused } from './awaiting.ts'
import { currentCall, tell } from './calls.ts'
import { here, placeOf } from './places.ts'
import { Result } from './results.ts'

const ASSERTS = /^(node:)?assert(\/strict)?$/
const TAKE_ANY_TRUTH = new Set(['default', 'ok', 'strict'])
const TAKE_PROMISES = new Set(['rejects', 'doesNotReject'])
const counted = new Map<object, object>()

export function isAssertModule(specifier: string): boolean {
  return ASSERTS.test(specifier)
}

export function counting(module: object): object {
  if (!counted.has(module))
    counted.set(module, typeof module === 'function' ? wrap(module, 'ok') : wrap({ ...module }, ''))
  return counted.get(module) as object
}

function wrap(target: object, name: string): object {
  return new Proxy(target, {
    get(_, key) {
      const member = Reflect.get(target, key)
      const isAssertion = typeof member === 'function' && typeof key === 'string' && /^[a-z]/.test(key)
      return isAssertion && Object.hasOwn(target, key) ? wrap(member, key) : member
    },
    apply(assertion, _, given) {
      const call = currentCall()
      if (!call?.isChecking) return Reflect.apply(assertion as () => unknown, undefined, given)
      const place = placeOf(here())
      if (!TAKE_PROMISES.has(name)) notePromise(given)
      const result = TAKE_ANY_TRUTH.has(name)
        ? assertTruth(assertion as Assert, given)
        : Reflect.apply(assertion as () => unknown, undefined, given)
      if (!(result instanceof Promise)) return tell(call, 'asserted', place)
      return result.then(() => tell(call, 'asserted', place))
    },
  })
}

type Assert = (value: unknown, message?: unknown) => void

/** Two may rightly be compared, to see that a cache gave the same one. */
function notePromise([value, other]: unknown[]): void {
  if (value instanceof Promise !== other instanceof Promise) misused(value instanceof Promise ? value : other)
}

/** Every object is true, so a failed command would pass. Node's own message would quote this file. */
function assertTruth(assert: Assert, [value, message]: unknown[]): void {
  const isTrue = value instanceof Result ? Reflect.get(value, 'ok') : value instanceof String ? String(value) : value
  assert(isTrue, message ?? 'expected it to hold')
}
