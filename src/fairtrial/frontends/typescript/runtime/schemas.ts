// A Standard Schema, such as one of zod, Valibot or ArkType.

import type { StandardSchema } from 'fairtrial'

type Outcome = Awaited<ReturnType<StandardSchema['~standard']['validate']>>

/** Why the value does not fit, or null. */
export function problemIn(schema: object, value: unknown): string | null | Promise<string | null> {
  const outcome = (schema as StandardSchema)['~standard'].validate(value)
  return outcome instanceof Promise ? outcome.then(inWords) : inWords(outcome)
}

function inWords({ issues }: Outcome): string | null {
  if (!issues) return null
  const lines = Array.from(issues, ({ path = [], message }) => {
    const keys = Array.from(path, (step) => String(typeof step === 'object' ? step.key : step))
    return `at ${['$', ...keys].join('.')}: ${message}`
  })
  return lines.join('; ') || 'the schema refuses it'
}
