// Errors as they cross to the engine and back.

import { inspect } from 'node:util'
import { framesOf } from './places.ts'

const DEEPEST_CAUSE = 8
const LONGEST_TEXT = 20_000
const held = new WeakMap<object, EngineError['held']>()

export class InfraError extends Error {
  override name = 'InfraError'
}

/** A wrong use of fairtrial, which says nothing of the agent. */
export class UsageError extends Error {
  override name = 'UsageError'
}

export interface EngineError {
  name: string
  message: string
  /** The attempt that keeps the error itself, and its number there. */
  held: [attempt: number, id: number] | null
  code?: string
}

export function fromEngine(told: EngineError, site?: Error): Error {
  const kind = { InfraError, UsageError }[told.name] ?? Error
  const error = Object.assign(new kind(told.message), { name: told.name }, told.code && { code: told.code })
  held.set(error, told.held)
  return site ? thrownAt(site, error) : error
}

/** For an error that comes later, when the call that caused it has left the stack. */
export function thrownAt<E extends Error>(site: Error, error: E): E {
  error.stack = String(site.stack).replace(/^.*/, () => `${error.name}: ${error.message}`)
  return error
}

/** With what the SDKs and Node tell of a request that failed, so that the engine can say whose failure it is. */
export function toEngine(thrown: unknown, depth = 0): object {
  const error = Object(thrown)
  if (typeof error.message !== 'string') {
    return { name: 'Error', message: `a value that is no Error was thrown: ${shown(thrown)}`, frames: [] }
  }
  const text = (value: unknown) => (typeof value === 'string' ? cut(value) : undefined)
  const sources = [error.cause, error.lastError, ...(error instanceof AggregateError ? error.errors : [])]
  const isAssertion = error.name === 'AssertionError'
  return {
    name: nameOf(error),
    message: text(error.message),
    frames: [...framesOf({ stack: String(error.stack).replace(error.message, '') })],
    held: held.get(error),
    ours: error instanceof InfraError || error instanceof UsageError,
    isInfra: error instanceof InfraError,
    classes: classesOf(error),
    code: text(error.code),
    status: [error.statusCode, error.status, error.response?.status].find(Number.isInteger),
    url: text(error.url ?? error.config?.url),
    body: text(error.responseBody) ?? (error.error ? shown(error.error) : undefined),
    expected: isAssertion && 'expected' in error ? shown(error.expected) : undefined,
    actual: isAssertion && 'actual' in error ? shown(error.actual) : undefined,
    causes:
      depth < DEEPEST_CAUSE
        ? sources
            .filter((each) => each instanceof Error)
            .slice(0, 2)
            .map((each) => toEngine(each, depth + 1))
        : [],
  }
}

/** A subclass that sets no name of its own is called Error. */
function nameOf(error: Error): string {
  return String((error.name === 'Error' ? error.constructor?.name : error.name) || 'Error').replace(/^Object$/, 'Error')
}

function classesOf(error: object): string[] {
  const names = []
  for (let kind = Object.getPrototypeOf(error); kind; kind = Object.getPrototypeOf(kind)) {
    names.push(String(kind.constructor?.name))
  }
  return names
}

export function shown(value: unknown): string {
  return cut(inspect(value, { depth: 4, breakLength: Number.POSITIVE_INFINITY }))
}

/** The mark lets the engine mask a key that is cut in two. */
function cut(text: string): string {
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text
}
