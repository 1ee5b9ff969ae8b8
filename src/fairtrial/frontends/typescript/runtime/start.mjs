// The first file of the Node process. The rest of the runtime is TypeScript, so it goes through the loader too.

import { closeSync, openSync } from 'node:fs'
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import { Worker } from 'node:worker_threads'

const settings = JSON.parse(process.argv.splice(2)[0] ?? '')
// Opened anew, since a program that the user's code starts would inherit them, and hide the end of this process.
for (const [name, mode] of Object.entries({ up: 'w', stalls: 'w', down: 'r', answers: 'r' })) {
  const inherited = settings[name]
  settings[name] = openSync(`/dev/fd/${inherited}`, mode)
  closeSync(inherited)
}
const pulse = new Int32Array(new SharedArrayBuffer(8))
const watchdog = new Worker(new URL('./watchdog.mjs', import.meta.url), {
  workerData: { pulse, descriptor: settings.stalls, engine: settings.engine },
  execArgv: [],
})
watchdog.unref()

const { createJiti } = createRequire(import.meta.url)(`${settings.loader}/lib/jiti.cjs`)
const compiler = createJiti(import.meta.url, {
  fsCache: settings.cache,
  moduleCache: false,
  interopDefault: false,
  tryNative: false,
  sourceMaps: false,
  debug: false,
})
compiler(fileURLToPath(new URL('./main.ts', import.meta.url))).main({ ...settings, pulse, createJiti })
