// Does what the engine says: loads files, and runs the user's functions.

import { looseEndsOf, noticePromisesAsText } from './awaiting.ts'
import { Attempt, Call, startPulse, takeAnswer, within } from './calls.ts'
import { atEndOfTurn, connect, exit, type Message, retract, send, sendNow } from './channel.ts'
import { toEngine } from './errors.ts'
import { hearFiles } from './files.ts'
import { KINDS } from './functions.ts'
import { load, setUpLoader } from './loader.ts'
import { watchNetwork } from './network.ts'
import { hideFramesIn, placeOf } from './places.ts'
import { guardProcess, takeVariable } from './process.ts'
import { decodeFor } from './results.ts'
import type { Settings } from './settings.ts'
import { keptValue, renumber } from './values.ts'

const attempts = new Map<number, Attempt>()

export function main(settings: Settings): void {
  // The loader's own frames would use up the usual ten.
  Error.stackTraceLimit = 30
  hideFramesIn(settings.loader)
  startPulse(settings.pulse)
  connect(settings, obey)
  setUpLoader(settings)
  hearFiles(settings)
  watchNetwork()
  noticePromisesAsText()
  guardProcess(crash)
}

function obey([kind, ...parts]: Message): void {
  const order = ORDERS[kind] as (...parts: unknown[]) => void
  order(...parts)
}

const ORDERS: Record<string, (...parts: never[]) => void> = {
  call(id: number, kind: string, fn: number, given: unknown[], of: [id: number, n: number] | null) {
    let attempt = of ? attempts.get(of[0]) : undefined
    if (of && !attempt) {
      attempt = new Attempt(...of)
      attempts.set(attempt.id, attempt)
    }
    const call = new Call(id, kind, attempt)
    attempt?.calls.push(call)
    const run = async () => {
      const value = await KINDS[kind]?.(
        call,
        (kind === 'load' ? load : keptValue(fn)) as () => unknown,
        decodeFor(call, given) as unknown[],
      )
      atEndOfTurn(() => finish(call, value))
    }
    within(call, () => run().catch((error) => call.isOpen && crash(call, error)))
  },

  answer: takeAnswer,
  variable: takeVariable,
  renumber,
  exit: () => exit(0),

  abort(id: number) {
    const attempt = attempts.get(id)
    // Its listeners run now, and what they throw or print is that attempt's.
    if (attempt?.latest) within(attempt.latest, () => attempt.aborter.abort())
  },

  end(id: number) {
    for (const call of attempts.get(id)?.calls ?? []) call.isOpen = false
    attempts.delete(id)
  },
}

function finish(call: Call, value: unknown): void {
  if (!call.isOpen) return
  call.isOpen = false
  const looseEnds = looseEndsOf(call).map(({ matcher, label, site, why }) => [matcher, label, placeOf(site), why])
  // A turn that nothing waits for would be paid for and cut short.
  if (looseEnds.length) retract(([kind, id]) => kind === 'ask later' && id === call.id)
  send(['returned', call.id, value ?? null, looseEnds])
}

/** An error that the call threw, or one that escaped from something that it started. */
function crash(call: Call | undefined, error: unknown, escaped?: string): void {
  if (call) call.isOpen = false
  sendNow(['threw', call?.id ?? 0, { ...toEngine(error), escaped }])
}
