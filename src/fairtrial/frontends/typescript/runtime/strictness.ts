// JavaScript gives undefined for a name that is misspelt, and an assertion on undefined may well pass.

import { ask } from './calls.ts'
import { UsageError } from './errors.ts'
import { here, isCalledByProject } from './places.ts'

const ASKED_OF_ANYTHING = new Set(['then', 'toJSON', '__esModule'])

export function refuseName(name: string, what: string, known: string[]): never {
  throw new UsageError(`${what} '${name}'.${ask(undefined, 'did_you_mean', [name, known])}`)
}

/** The trap is at the end of the chain of prototypes, so a name that exists costs nothing. */
export function refuseUnknownNames(
  kind: { prototype: object },
  what: string,
  instead: Record<string, string> = {},
): void {
  const last = new Proxy(
    {},
    {
      get(usual, name, object) {
        if (typeof name === 'symbol' || name in usual || ASKED_OF_ANYTHING.has(name) || !isCalledByProject(here())) {
          return Reflect.get(usual, name, object)
        }
        if (instead[name]) throw new UsageError(`${what} '${name}'. Use ${instead[name]}.`)
        return refuseName(name, what, namesOf(object, last))
      },
    },
  )
  Object.setPrototypeOf(kind.prototype, last)
}

function namesOf(object: object, last: object): string[] {
  const names = []
  for (let level = object; level && level !== last; level = Object.getPrototypeOf(level)) {
    names.push(...Object.getOwnPropertyNames(level))
  }
  return names.filter((name) => name !== 'constructor')
}
