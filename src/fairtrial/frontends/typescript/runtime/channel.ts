// JSON lines to and from the engine. Each line is a list of messages, and child.py has their forms.

import { readSync, writeSync } from 'node:fs'
import { Socket } from 'node:net'
import type { Settings } from './settings.ts'

export type Message = [kind: string, ...parts: unknown[]]

// Taken now, since the user's code may replace them, as fake timers do.
const { parse, stringify } = JSON
const soon = setImmediate
const [read, write] = [readSync, writeSync]
export const exit = process.exit.bind(process)
const NEWLINE = 10
/** A loop that never yields must not fill the memory with messages. */
const LARGEST_BATCH = 1000
const buffer = Buffer.allocUnsafe(2 ** 16)

let settings: Settings
let outbox: Message[] = []
let waiting: (() => void)[] = []
let willFlush = false

export function connect(given: Settings, obey: (message: Message) => void): void {
  settings = given
  const socket = new Socket({ fd: settings.down, readable: true, writable: false }).setEncoding('utf8')
  let partial = ''
  socket.on('data', (text: string) => {
    const lines = text.split('\n')
    lines[0] = partial + lines[0]
    partial = lines.pop() ?? ''
    for (const line of lines) for (const message of parse(line)) obey(message)
  })
  socket.on('close', () => exit(0))
}

/** Messages of one turn of the event loop leave together. */
export function send(message: Message): void {
  if (outbox.push(message) >= LARGEST_BATCH) flush()
  flushSoon()
}

/** Of those that have not left yet. */
export function retract(isMeant: (message: Message) => boolean): void {
  outbox = outbox.filter((message) => !isMeant(message))
}

/** After the promises that are due, and so after Node has reported those that nothing handles. */
export function atEndOfTurn(job: () => void): void {
  waiting.push(job)
  flushSoon()
}

function flushSoon(): void {
  if (willFlush) return
  willFlush = true
  soon(() => {
    const jobs = waiting
    waiting = []
    for (const job of jobs) job()
    willFlush = false
    flush()
    if (waiting.length) flushSoon()
  })
}

export function flush(): void {
  if (!outbox.length) return
  const line = Buffer.from(`${stringify(outbox)}\n`)
  outbox = []
  try {
    for (let written = 0; written < line.length; ) written += write(settings.up, line, written)
  } catch {
    exit(0)
  }
}

/** Before the end of the turn. What other calls have begun stays, since they may yet retract it. */
export function sendNow(message: Message): void {
  const others = new Set(outbox.filter(([kind, id]) => kind === 'ask later' && id !== message[1]).map(([, id]) => id))
  const staying = outbox.filter(([, id]) => others.has(id))
  outbox = [...outbox.filter(([, id]) => !others.has(id)), message]
  flush()
  outbox = staying
}

/** Blocks until the engine answers. It never waits for this process meanwhile. */
export function exchange(message: Message): unknown {
  sendNow(message)
  const pieces: Buffer[] = []
  for (;;) {
    const size = read(settings.answers, buffer)
    if (!size) exit(0)
    if (buffer[size - 1] === NEWLINE) {
      if (!pieces.length) return parse(buffer.toString('utf8', 0, size))
      return parse(Buffer.concat([...pieces, buffer.subarray(0, size)]).toString())
    }
    pieces.push(Buffer.from(buffer.subarray(0, size)))
  }
}
