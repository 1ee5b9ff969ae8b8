// Reports from inside the process that runs one file of node:test.
//
// A reporter would not do: to the process that starts the files, one that exits early with 0 is a test that passed.
// Each test is an async resource, which is how they are found here.
'use strict'
const { createHook } = require('node:async_hooks')
const { readFileSync } = require('node:fs')

// console.assert only prints.
const CAN_FAIL = /['"](node:)?(assert|chai|should|expect)\b|\bthrow\b|process\.exit/

const isSuite = (test) => test.constructor.name === 'Suite'

function titlesOf(test) {
  return test.parent ? [...titlesOf(test.parent), test.name] : []
}

function messageOf(test) {
  const error = test.error?.cause ?? test.error
  return error?.message ?? String(error ?? 'It did not finish.')
}

function isLeftOut(test) {
  return Boolean(test) && (test.skipped || test.isTodo || test.filtered || isLeftOut(test.parent))
}

module.exports = function attach(report, file) {
  const resources = []
  let hasEnded = false
  let crash = null

  createHook({
    init(id, type, trigger, resource) {
      if (type === 'Test') resources.push(resource)
    },
  }).enable()
  process.on('beforeExit', () => (hasEnded = true))
  process.on('uncaughtExceptionMonitor', (error) => (crash ??= error))
  const exit = process.exit
  process.exit = function (...given) {
    // With --test-force-exit, the runner itself ends the process.
    hasEnded = /node:internal\/test_runner/.test(new Error().stack.split('\n')[2] ?? '')
    return exit.apply(process, given)
  }

  process.on('exit', (code) => {
    const { inWorkspace } = require('./fairtrial_node.cjs')
    const name = inWorkspace(file)
    const tests = resources.filter((test) => test.parent && test.constructor.name !== 'TestHook')
    let hasFailure = false
    for (const test of tests) {
      const hasPassed = test.passed && !test.error
      const source = test.loc?.file?.replace(/^file:\/\//, '') ?? file
      const details = { stack: test.error?.cause?.stack, declaredIn: source === file ? '' : inWorkspace(source) }
      if (isLeftOut(test)) {
        if (!isSuite(test) || test.subtests.length === 0) report.result(file, titlesOf(test), 'skipped', '', details)
      } else if (!hasPassed && !(isSuite(test) && test.error?.failureType === 'subtestsFailed')) {
        hasFailure = true
        report.result(file, titlesOf(test), 'failed', messageOf(test), details)
      } else if (!isSuite(test)) {
        report.result(file, titlesOf(test), 'passed', '', details)
      }
    }
    if (crash && !hasFailure) {
      const place = crash instanceof SyntaxError ? `${crash.stack.split('\n')[0]}\n` : ''
      report.broken(file, `${place}${crash}`, crash.stack)
    } else if (!hasEnded && !crash) {
      return
    } else if (tests.length === 0 && /[._-](test|spec)\.\w+$|(^|\/)test(-[^/]*)?\.\w+$/.test(name)) {
      // A file of plain assertions is one test.
      if (code !== 0 || require('./fairtrial_node.cjs').usesNodeTest(file)) {
        report.add('broken', { file: name, message: 'It declared no test.' })
      } else if (CAN_FAIL.test(readFileSync(file, 'utf8'))) {
        report.result(file, [], 'passed')
      }
    }
    report.add('end')
  })
}
