// Reports from inside Vitest.
import { createRequire } from 'node:module'

const { report, inWorkspace } = createRequire(import.meta.url)('./fairtrial_node.cjs')

const messageOf = (task) => (task.result?.errors ?? []).map((error) => error.message).join('\n')

// `failure` is that of a hook of an enclosing suite, whose tests Vitest then calls skipped.
function reportTask(file, task, titles, failure) {
  if (task.tasks) {
    for (const child of task.tasks) reportTask(file, child, [...titles, child.name], messageOf(task) || failure)
    return
  }
  const state = task.result?.state
  const isMarked = task.mode === 'skip' || task.mode === 'todo'
  if (state === 'fail' || failure) report.result(file, titles, 'failed', messageOf(task) || failure)
  else if (state === 'pass') report.result(file, titles, 'passed')
  else if (state === 'skip' || isMarked) report.result(file, titles, 'skipped')
  else report.result(file, titles, 'failed', 'It did not finish.')
}

export default class Reporter {
  onInit(vitest) {
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) config.snapshotOptions.updateSnapshot = 'none'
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
        report.add('broken', { file: inWorkspace(file.filepath), message: messageOf(file) || 'It did not finish.' })
      }
    }
    for (const error of errors) report.add('problem', { message: `Vitest caught an error outside any test: ${error.message}` })
    report.add('end')
  }
}
