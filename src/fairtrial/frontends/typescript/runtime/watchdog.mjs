// A thread that tells the engine whose code blocks the main one. It also ends the process when the engine is gone.

import { writeSync } from 'node:fs'
import { workerData } from 'node:worker_threads'

const LOOK_MS = 100
/** @type {{ pulse: Int32Array, descriptor: number, engine: number }} */
const { pulse, descriptor, engine } = workerData
let beats = 0
let lookedAt = performance.now()

setInterval(() => {
  if (process.ppid !== engine) process.kill(-process.pid, 'SIGKILL')
  const now = performance.now()
  const isBlocked = Atomics.load(pulse, 0) === beats
  if (isBlocked) writeSync(descriptor, `${beats} ${Atomics.load(pulse, 1)} ${(now - lookedAt) / 1000}\n`)
  beats = Atomics.load(pulse, 0)
  lookedAt = now
}, LOOK_MS)
