// The first file of the Node process. The rest of the runtime is TypeScript, so it goes through the loader too.

import { fileURLToPath, pathToFileURL } from 'node:url'
import { Worker } from 'node:worker_threads'

const settings = JSON.parse(process.argv.splice(2)[0] ?? '')
const pulse = new Int32Array(new SharedArrayBuffer(8))
const watchdog = new Worker(new URL('./watchdog.mjs', import.meta.url), {
  workerData: { pulse, descriptor: settings.stalls, engine: settings.engine },
  execArgv: [],
})
watchdog.unref()

const { createJiti } = await import(pathToFileURL(`${settings.loader}/lib/jiti.mjs`).href)
const compiler = createJiti(import.meta.url, {
  fsCache: settings.cache,
  moduleCache: false,
  interopDefault: false,
  tryNative: false,
  sourceMaps: false,
  debug: false,
})
compiler(fileURLToPath(new URL('./main.ts', import.meta.url))).main({ ...settings, pulse, createJiti })
