// Where in the user's code something happened.

import { SourceMap } from 'node:module'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'

export type Place = [file: string, line: number]
export type Frame = [file: string, line: number, name: string]

const FRAME = /^\s+at (?:async )?(?:(.*?) \()?((?:\/|file:\/\/).*?):(\d+):(\d+)\)?$/
const OURS = `${dirname(__filename)}/`
const plumbing = [OURS]

const maps = new Map<string, { shift: number; encoded: string; map?: SourceMap }>()

/** The compiler tries to keep each line where it is, but an import in mid-file moves all above it. */
export function noteSourceMap(file: string, encoded: string, shift: number): void {
  maps.set(file, { encoded, shift })
}

function lineInSource(file: string, line: number, column: number): number {
  const known = maps.get(file)
  // Column 0 is for a place that is the source's own already.
  if (!known || !column) return line
  known.map ??= new SourceMap(JSON.parse(Buffer.from(known.encoded, 'base64').toString()))
  const entry = known.map.findEntry(line - 1, column - 1 - (line === 1 ? known.shift : 0))
  return 'originalLine' in entry ? entry.originalLine + 1 : line
}

export function hideFramesIn(folder: string): void {
  plumbing.push(`${folder}/`)
}

/** The time that it takes grows with its frames, so what runs in every attempt asks for few. */
export function here(frames = 30): Error {
  const usual = Error.stackTraceLimit
  Error.stackTraceLimit = frames
  const site = new Error()
  Error.stackTraceLimit = usual
  return site
}

export function* framesOf(error: { stack?: unknown }): Generator<Frame> {
  for (const line of String(error.stack).split('\n')) {
    const [, name = '', spelled, row, column] = FRAME.exec(line) ?? []
    if (!spelled) continue
    const file = spelled.startsWith('file:') ? fileURLToPath(spelled) : spelled
    if (!plumbing.some((folder) => file.startsWith(folder)))
      yield [file, lineInSource(file, Number(row), Number(column)), name]
  }
}

/** A line of the project itself is better than one of a package that it called. */
export function placeOf(site: Error): Place | null {
  let found: Place | null = null
  for (const [file, line] of framesOf(site)) {
    if (!file.includes('/node_modules/')) return [file, line]
    found ??= [file, line]
  }
  return found
}

/** Whether the code that called ours is the project's own, and not Node's or a package's. */
export function isCalledByProject(site: Error): boolean {
  const lines = String(site.stack).split('\n').slice(1)
  const caller = lines.find((line) => !line.includes(OURS)) ?? ''
  return FRAME.test(caller) && !caller.includes('/node_modules/')
}
