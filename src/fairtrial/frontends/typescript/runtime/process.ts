// All attempts share this process. What one prints, or does that would end the process, concerns only that one.

import { type Call, currentCall, latestRunning, tell } from './calls.ts'
import { flush } from './channel.ts'

const variables = process.env
const reported = new WeakSet<object>()

export function guardProcess(crash: (call: Call | undefined, error: unknown, escaped?: string) => void): void {
  const report = (call: Call | undefined, error: unknown, escaped: string) => {
    if (!reported.has(Object(error))) crash(call, error, escaped)
  }
  process.on('unhandledRejection', (error) => report(currentCall(), error, 'Nothing handled a rejected promise'))
  process.on('uncaughtException', (error) => report(latestRunning(), error, 'Nothing caught an error in a callback'))
  process.exit = (code) => {
    const error = new Error(`process.exit(${code ?? ''}) was called.`)
    // At once, since the caller may catch it, and it was never meant to go on.
    crash(currentCall(), error)
    reported.add(error)
    throw error
  }
  routeOutput('stdout')
  routeOutput('stderr')
  shareVariables()
}

function routeOutput(stream: 'stdout' | 'stderr'): void {
  process[stream].write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
    const encoding = typeof rest[0] === 'string' ? (rest[0] as BufferEncoding) : 'utf8'
    const bytes = typeof chunk === 'string' ? Buffer.from(chunk, encoding) : Buffer.from(chunk)
    tell(currentCall(), 'print', stream, bytes.toString('base64'))
    // The next statement may never return.
    flush()
    const callback = rest.at(-1)
    if (typeof callback === 'function') process.nextTick(callback)
    return true
  }
}

/** A variable that the user's code sets may be a key to mask, or one that an agent of the engine's needs. */
function shareVariables(): void {
  const share = (name: string | symbol) => {
    if (typeof name === 'string') tell(undefined, 'variable', name, variables[name] ?? null)
    return true
  }
  process.env = new Proxy(variables, {
    set: (_, name, value) => Reflect.set(variables, name, value) && share(name),
    deleteProperty: (_, name) => Reflect.deleteProperty(variables, name) && share(name),
  })
  const { loadEnvFile } = process
  if (!loadEnvFile) return
  process.loadEnvFile = (file) => {
    const before = new Set(Object.keys(variables))
    loadEnvFile(file)
    for (const name of Object.keys(variables)) if (!before.has(name)) share(name)
  }
}

/** The engine has set it. */
export function takeVariable(name: string, value: string | null): void {
  if (value === null) delete variables[name]
  else variables[name] = value
}
