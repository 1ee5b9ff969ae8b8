// Reports from inside Jest.
'use strict'
const { report, inWorkspace } = require('./fairtrial_node.cjs')

const STATUSES = { passed: 'passed', failed: 'failed' }

module.exports = class Reporter {
  onTestResult(_, { testFilePath: file, testExecError, failureMessage, testResults }) {
    if (testExecError) {
      report.add('broken', { file: inWorkspace(file), message: testExecError.message || failureMessage })
    }
    for (const test of testResults) {
      const message = test.failureMessages.join('\n').replace(/\n\s+at .*/g, '')
      report.result(file, [...test.ancestorTitles, test.title], STATUSES[test.status] ?? 'skipped', message)
    }
  }

  onRunComplete(_, { numTotalTestSuites, testResults }) {
    const left = numTotalTestSuites - testResults.length
    if (left > 0) report.add('problem', { message: `Jest stopped with ${left} of its files not run.` })
    report.add('end')
  }
}
