// Reports from inside Jest.
'use strict'
const { report } = require('./fairtrial_node.cjs')

const STATUSES = { passed: 'passed', failed: 'failed' }

module.exports = class Reporter {
  onTestResult(_, { testFilePath: file, testExecError, failureMessage, testResults }) {
    if (testExecError) {
      report.broken(file, testExecError.message || failureMessage, testExecError.stack)
    }
    for (const test of testResults) {
      const message = test.failureMessages.join('\n').replace(/\n\s+at .*/g, '')
      const details = { stack: test.failureMessages[0], declaredIn: report.originOf(file, test.location) }
      const isExpectedFailure = test.failing && test.status === 'passed'
      const status = isExpectedFailure ? 'skipped' : (STATUSES[test.status] ?? 'skipped')
      report.result(file, [...test.ancestorTitles, test.title], status, message, details)
    }
  }

  onRunComplete(_, { numTotalTestSuites, testResults }) {
    const left = numTotalTestSuites - testResults.length
    if (left > 0) report.add('problem', { message: `Jest stopped with ${left} of its files not run.` })
    report.add('end')
  }
}
