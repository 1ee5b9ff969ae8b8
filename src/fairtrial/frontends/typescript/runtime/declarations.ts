// All that 'fairtrial' exports. A declaration is made by the engine at once, so a mistake is thrown at its own line.

import { dirname, resolve } from 'node:path'
import type * as Public from 'fairtrial'
import { ask, currentCall } from './calls.ts'
import { InfraError, UsageError } from './errors.ts'
import { expect } from './expect.ts'
import { here, placeOf } from './places.ts'
import { decode, encode, forms, KEEPING, makers } from './values.ts'

type Given = unknown[]

function declare(request: string, name: string, given: Given): unknown {
  const encoded = given.map((each) => encode(each, KEEPING))
  return decode(ask(currentCall(), request, [name, encoded], placeOf(here())))
}

/** What the engine has made and keeps, such as an agent or an environment. */
class Made {}

class Environment extends Made {
  extend(...given: Given) {
    return declare('make', 'extend', [this, ...given])
  }
}

makers.set('made', ({ id, fields, isEnvironment }) => {
  const made = Object.assign(isEnvironment ? new Environment() : new Made(), fields)
  forms.set(made, { $: 'made', id })
  return made
})

/** Not an arrow function, so that `new` may stand before the name of a class. */
function maker(name: string) {
  // biome-ignore lint/complexity/useArrowFunction: see above
  return function (...given: Given) {
    return declare('make', name, given)
  }
}

class Path {
  constructor(readonly path: string) {
    forms.set(this, { $: 'path', text: path })
  }

  toString(): string {
    return this.path
  }
}

function path(...parts: unknown[]): Path {
  if (!parts.length || !parts.every((part) => typeof part === 'string' || part instanceof Path)) {
    throw new UsageError("path() takes text, as in path('fixtures/repo').")
  }
  const [file = `${process.cwd()}/`] = placeOf(here()) ?? []
  const [first, ...rest] = parts.map(String) as [string, ...string[]]
  return new Path(resolve(dirname(file), first.replace(/^~(?=\/|$)/, process.env.HOME ?? '~'), ...rest))
}
makers.set('path', ({ text }) => new Path(text as string))

function withMarks(declaring: (mark: string, given: Given) => void) {
  const marked =
    (mark: string) =>
    (...given: Given) =>
      declaring(mark, given)
  return Object.assign(marked('run'), { skip: marked('skip'), only: marked('only'), todo: marked('todo') })
}

const evaluate = withMarks((mark, given) => declare('evaluate', mark, given))

const group = withMarks((mark, given) => {
  const members = typeof given.at(-1) === 'function' ? (given.pop() as () => unknown) : undefined
  if (!members && mark !== 'todo') throw new UsageError("A group ends with a function: group('name', () => { ... }).")
  declare('open_group', mark, given)
  try {
    if (members?.() instanceof Promise)
      throw new UsageError('The function of a group must not be async. Await above it.')
  } finally {
    ask(currentCall(), 'close_group', [])
  }
})

/** These three are only data, which the engine checks when it gets them. */
function data(...leading: string[]) {
  // biome-ignore lint/complexity/useArrowFunction: `new` may stand before it
  return function (...given: Given) {
    const fields = {}
    for (const name of leading) {
      const isKeywords = given.length === 1 && typeof given[0] === 'object' && name !== 'input'
      if (given.length && !isKeywords) Object.assign(fields, { [name]: given.shift() })
    }
    return Object.assign(fields, given[0])
  }
}

const MADE_BY_THE_ENGINE = [
  ...['defineConfig', 'defineEnvironment', 'defineExperiment', 'createEvals', 'say', 'resume', 'Suite', 'Case'],
  ...['Analysis', 'Budget', 'Compare', 'Judge', 'Overlay', 'Profile', 'git', 'loadCases', 'secret', 'untilDecided'],
  ...['fn', 'command', 'reference', 'noop', 'claudeCode', 'codex', 'geminiCli', 'opencode', 'pi'],
  ...['qwenCode', 'copilot', 'acp', 'httpAgent', 'namedAgent'],
  ...['bubblewrap', 'docker', 'podman', 'host', 'Service', 'taskFolders', 'namedSandbox'],
] as const

export const api: Record<keyof typeof Public, unknown> = {
  ...(Object.fromEntries(MADE_BY_THE_ENGINE.map((name) => [name, maker(name)])) as Record<
    (typeof MADE_BY_THE_ENGINE)[number],
    unknown
  >),
  evaluate,
  group,
  expect,
  path,
  InfraError,
  Reply: data('text'),
  ToolCall: data('name', 'input', 'output'),
  Usage: data(),
  Verdict: data('passed', 'reason'),
}
