// Runs at the start of every Node, and attaches to Jest, Vitest or node:test when that is what starts.
'use strict'
const fs = require('node:fs')
const path = require('node:path')
const settings = require('./settings.json')

// Set while a runner runs, so that one which a test starts does not report.
const CLAIMED = 'FAIRTRIAL_RUNNER'
// Tests replace these with fakes.
const { writeSync, readFileSync } = fs
const workspace = fs.realpathSync(settings.workspace)

const inWorkspace = (file) => path.relative(workspace, file)

// The line of the test that led to an error, if only Node and the runner ran from there on.
function ownLine(file, stack = '') {
  if (/AssertionError|expect\(.*(received|jest\.fn)/.test(stack)) return 0
  let found = 0
  for (const [, place, line] of String(stack).matchAll(/^\s+at (?:.*\()?(?:file:\/\/)?(\/.*?):(\d+):\d+\)?$/gm)) {
    if (place === file) found = Number(line)
    else if (!/\/node_modules\/(chai|@?vitest|@?jest[^/]*)\//.test(place)) return 0
  }
  return found
}

class Report {
  constructor(runner, file = '') {
    this.descriptor = fs.openSync(path.join(__dirname, 'reports', `${Date.now()}000000-${process.pid}`), 'a')
    this.counts = new Map()
    this.lines = new Map()
    process.env[CLAIMED] = runner
    this.add('begin', { runner, file })
  }

  add(event, { message = '', ...fields } = {}) {
    const line = JSON.stringify({ event, message: String(message).slice(0, 4000).toWellFormed(), ...fields })
    writeSync(this.descriptor, `${line}\n`)
  }

  // Two tests of one file may have the same title.
  result(file, titles, status, message, { stack, declaredIn } = {}) {
    let name = [inWorkspace(file), ...titles].join('::').toWellFormed()
    const count = (this.counts.get(name) ?? 0) + 1
    this.counts.set(name, count)
    if (count > 1) name += `[${count}]`
    // The code under test can call `test.only` too. A file that has none of these words skips nothing itself.
    const unasked = status === 'skipped' && !this.isFiltered && !/skip|todo|only|runIf|\.fail(s|ing)\b|fails:|\b[xf](it|test|describe)\b/i.test(readFileSync(file, 'utf8'))
    this.add('result', { name, status, message, unasked, declared_in: declaredIn, own_line: ownLine(file, stack) })
  }

  broken(file, message, stack) {
    this.add('broken', { file: inWorkspace(file), message, own_line: ownLine(file, stack) })
  }

  // Jest and Vitest give a test's line, and do not say of which file.
  originOf(file, location) {
    if (!this.lines.has(file)) this.lines.set(file, readFileSync(file, 'utf8').split('\n'))
    const line = this.lines.get(file)[location?.line - 1] ?? ''
    const isHere = /\b[xf]?(test|it)\b[.(]|[)`]\(|\.each\b/.test(line)
    return isHere ? '' : '*'
  }

  get isFiltered() {
    return [...process.argv, ...process.execArgv].some((word) => /^(-t|--test-?name-?pattern)/i.test(word))
  }
}

function addArguments(...words) {
  const end = process.argv.indexOf('--')
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words)
}

// A snapshot that is written now would hold whatever the agent's code gives.
function refuseUpdates() {
  process.argv = process.argv.filter((word) => !/^(-u|--update(-?snapshot)?(=.*)?|--no-ci|--ci(=.*)?)$/i.test(word))
  delete process.env.UPDATE_SNAPSHOT
}

function attach() {
  if (process.env[CLAIMED] || !require('node:worker_threads').isMainThread) return
  const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : ''
  const isFile = script !== '' && fs.statSync(script).isFile()
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) {
    refuseUpdates()
    addArguments('--ci')
    // A list of reporters replaces that of the configuration, which may be what writes a JUnit file.
    if (settings.has_junit) return
    exports.report = new Report('Jest')
    addArguments('--testLocationInResults', '--reporters=default', `--reporters=${path.join(__dirname, 'fairtrial_jest.cjs')}`)
  } else if (/\/vitest\/vitest\.mjs$/.test(script)) {
    // Without this, Vitest 2 waits for changes even with no terminal.
    if (!process.argv.includes('--run')) addArguments('--run')
    refuseUpdates()
    if (settings.has_junit) {
      // Without our reporter, only this keeps Vitest from writing new snapshots.
      process.env.CI = 'true'
      return
    }
    exports.report = new Report('Vitest')
    addArguments('--reporter=default', `--reporter=${path.join(__dirname, 'node_modules/fairtrial_vitest.mjs')}`)
  } else if (process.env.NODE_TEST_CONTEXT) {
    if (isFile) require('./fairtrial_node_test.cjs')(new Report('node --test', inWorkspace(script)), script)
  } else if (isFile && !process.execArgv.includes('--test') && !script.includes('/node_modules/')) {
    if (/\b(test|it|describe|suite|node_test_\d\.\w+\))\(/.test(readFileSync(script, 'utf8')) && usesNodeTest(script)) {
      require('./fairtrial_node_test.cjs')(new Report('node --test', inWorkspace(script)), script)
    }
  }
}

function usesNodeTest(file) {
  return /['"]node:test['"]/.test(readFileSync(file, 'utf8'))
}

Object.assign(exports, { inWorkspace, usesNodeTest })
attach()
if (settings.watch_seconds && (process.env[CLAIMED] || settings.has_junit)) require('./fairtrial_watch.cjs')()
