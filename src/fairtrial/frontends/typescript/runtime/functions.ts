// How each kind of the user's functions is called, and what the engine gets back.

import type { Call } from './calls.ts'
import { AgentContext, Context } from './context.ts'
import { UsageError } from './errors.ts'
import { Result } from './results.ts'
import { asCase } from './rows.ts'
import { problemIn } from './schemas.ts'
import { AS_DATA, encode, forms, isPlain, type Treatment } from './values.ts'

type Fn = (...given: unknown[]) => unknown
type Kind = (call: Call, fn: Fn, given: unknown[]) => Promise<unknown>

const AS_AN_ANSWER: Treatment = {
  special(value) {
    if (typeof Reflect.get(value, 'then') !== 'function') return AS_DATA.special(value)
    throw new UsageError('What this function returned holds a promise. Await it first.')
  },
}

function contextOf(call: Call): AgentContext {
  const attempt = call.attempt as NonNullable<Call['attempt']>
  attempt.latest = call
  attempt.context ??= new AgentContext(attempt)
  return attempt.context as AgentContext
}

export const KINDS: Record<string, Kind> = {
  async load(_, load, [file]) {
    const exports = Object.entries((await load(file)) as object)
    return Object.fromEntries(exports.map(([name, value]) => [name, forms.get(Object(value)) ?? null]))
  },

  async body(call, fn, given) {
    await fn(new Context(call), ...given.map((row) => asCase(row as object)))
  },

  async agent(call, fn, [prompt, resume]) {
    const ctx = contextOf(call)
    ctx.resume = resume ?? undefined
    const reply = await fn(prompt, ctx)
    const isInstance = typeof reply === 'object' && reply !== null && !isPlain(reply)
    return isInstance ? { $: 'opaque', name: reply.constructor?.name } : encode(reply, AS_AN_ANSWER)
  },

  async shape(call, fn, [data]) {
    return encode(await fn(data, contextOf(call)), AS_AN_ANSWER)
  },

  async setup(call, fn) {
    const ctx = contextOf(call)
    ctx.state = (await fn(ctx)) ?? ctx.state
  },

  async cleanup(call, fn) {
    await fn(contextOf(call))
  },

  async respond(call, fn, [interrupt]) {
    return encode(await fn(interrupt, contextOf(call)))
  },

  async check(call, fn, [turn]) {
    const answer = await fn(turn, contextOf(call))
    if (answer === undefined || answer === call.lastResult) return { $: 'undefined' }
    return encode(answer instanceof Result ? Reflect.get(answer, 'ok') : (answer ?? false), AS_AN_ANSWER)
  },

  async judge(_, fn, [request]) {
    return encode(await fn(request))
  },

  async predicate(_, fn, given) {
    return Boolean(await fn(...given))
  },

  async hook(_, fn) {
    await fn()
  },

  async schema(_, schema, [value]) {
    return problemIn(schema, value)
  },
}
