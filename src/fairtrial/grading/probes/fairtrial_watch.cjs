// Says where a thread is stuck. A loop that never yields stops every timer in its thread, with the runner's time
// limits, so another thread has to look.
'use strict'
const fs = require('node:fs')
const path = require('node:path')
const { Worker, isMainThread, threadId, workerData } = require('node:worker_threads')
const settings = require('./settings.json')

const BEATS = 4
const PERIOD = (settings.watch_seconds * 1000) / BEATS
// The inspector interrupts the thread to evaluate this, so the stack is that of the code which it interrupted.
const STACK = `(() => {
  const { prepareStackTrace, stackTraceLimit } = Error
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites.map((site) => site.getFileName()), stackTraceLimit: 200 })
  try { return new Error().stack } finally { Object.assign(Error, { prepareStackTrace, stackTraceLimit }) }
})()`

function start() {
  const beats = new Int32Array(new SharedArrayBuffer(4))
  setInterval(() => Atomics.add(beats, 0, 1), PERIOD / 2).unref()
  const watched = { beats, isMainThread, threadId }
  new Worker(__filename, { workerData: { watched }, execArgv: [], env: {} }).on('error', () => {}).unref()
}

function watch(watched) {
  const notes = path.join(__dirname, 'reports', `${Date.now()}000000-${process.pid}-${threadId}`)
  const workspace = fs.realpathSync(settings.workspace)
  const files = new Set()
  let last = 0
  let missed = 0

  const write = () => fs.appendFileSync(notes, `{"event":"notes"}\n${JSON.stringify({ event: 'stuck', files: [...files] })}\n`)
  function add(stack) {
    if (missed < BEATS) return
    for (const name of stack ?? []) {
      const file = name?.startsWith('file:') ? require('node:url').fileURLToPath(name) : name
      if (file?.startsWith('/') && !file.includes('/node_modules/')) files.add(path.relative(workspace, file))
    }
    write()
  }

  setInterval(() => {
    const beat = Atomics.load(watched.beats, 0)
    missed = beat === last ? missed + 1 : 0
    last = beat
    if (missed >= BEATS) {
      // A test's own loop may be in the code under test only now and then, so the samples add up.
      askForStack(watched, add)
    } else if (files.size > 0) {
      files.clear()
      write()
    }
  }, PERIOD)
}

function askForStack(watched, answer) {
  const session = new (require('node:inspector').Session)()
  const request = { id: 1, method: 'Runtime.evaluate', params: { expression: STACK, returnByValue: true } }
  function finish(reply) {
    session.disconnect()
    answer(reply?.result?.value)
  }
  session.connectToMainThread()
  if (watched.isMainThread) {
    session.post(request.method, request.params, (error, reply) => finish(reply))
    return
  }
  session.on('NodeWorker.attachedToWorker', ({ params: { sessionId, workerInfo } }) => {
    if (!workerInfo.title.startsWith(`[worker ${watched.threadId}]`)) return
    session.post('NodeWorker.sendMessageToWorker', { sessionId, message: JSON.stringify(request) })
  })
  session.on('NodeWorker.receivedMessageFromWorker', ({ params }) => finish(JSON.parse(params.message).result))
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false })
}

if (require.main === module) watch(workerData.watched)
else module.exports = start
