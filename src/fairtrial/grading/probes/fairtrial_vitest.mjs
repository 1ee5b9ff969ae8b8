// Reports from inside Vitest. It is installed one folder below the other probes.
import { createRequire } from 'node:module'

const { report } = createRequire(import.meta.url)('../fairtrial_node.cjs')

const messageOf = (task) => (task.result?.errors ?? []).map((error) => error.message).join('\n')

// Only the parsed stack has the lines of the source.
function stackOf(task) {
  const [error] = task.result?.errors ?? []
  const frames = (error?.stacks ?? []).map(({ file, line, column }) => `    at ${file}:${line}:${column}`)
  return frames.length > 0 ? [error.name, ...frames].join('\n') : error?.stack
}

// `failure` is that of a hook of an enclosing suite, whose tests Vitest then calls skipped.
function reportTask(file, task, titles, failure) {
  if (task.tasks) {
    for (const child of task.tasks) reportTask(file, child, [...titles, child.name], messageOf(task) || failure)
    return
  }
  const state = task.result?.state
  const isMarked = task.mode === 'skip' || task.mode === 'todo'
  const details = { stack: stackOf(task), declaredIn: report.originOf(file, task.location) }
  if (state === 'fail' || failure) report.result(file, titles, 'failed', messageOf(task) || failure, details)
  else if (state === 'pass') report.result(file, titles, task.fails ? 'skipped' : 'passed', '', details)
  else if (state === 'skip' || isMarked) report.result(file, titles, 'skipped', '', details)
  else report.result(file, titles, 'failed', 'It did not finish.')
}

export default class Reporter {
  onInit(vitest) {
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) {
      config.snapshotOptions.updateSnapshot = 'none'
      config.includeTaskLocation = true
    }
  }

  // Vitest 3 calls both this and `onFinished`, which is all that earlier ones have.
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors)
  }

  onFinished(files = [], errors = []) {
    if (this.hasEnded) return
    this.hasEnded = true
    for (const file of files) {
      if (file.tasks.length > 0) reportTask(file.filepath, file, [], '')
      else if (file.result?.state !== 'pass' && file.mode !== 'skip') {
        report.broken(file.filepath, messageOf(file) || 'It did not finish.', stackOf(file))
      }
    }
    for (const error of errors) report.add('problem', { message: `Vitest caught an error outside any test: ${error.message}` })
    report.add('end')
  }
}
