// A Babel plugin that adds calls of the trackers in awaiting.ts to the user's code.

import { TRACKERS } from './awaiting.ts'
import {
  type Babel,
  fieldsAskedOf,
  functionOf,
  goesOnAlone,
  isALookUp,
  isAStatement,
  isAsync,
  isDropped,
  isInAChain,
  isInAnExecutor,
  isOurExpect,
  nameOf,
  resultOfCallback,
  suspends,
} from './shapes.ts'

type Tracker = keyof typeof TRACKERS

const EXPECTS = /\bexpect\b|\.score\(/
const ASSERTS = /\bassert\b/
const CALLING_ONCE = /^(setTimeout|setImmediate|queueMicrotask|nextTick|exec|execFile|readFile|writeFile)$/
const NEVER_WAITING = /^(every|some|filter|find|findIndex|findLast)$/
const QUEUES = /^(async|neo-async|fastq|better-queue)(\/|$)/
const KEY = 'fairtrial.trackers'

Reflect.set(globalThis, Symbol.for(KEY), TRACKERS)

/** An application drops promises and asserts for its own reasons, so those count only in the code of the evaluations. */
export function tracking({ types, template }: Babel, file: string, isOfEvaluations: boolean): object {
  const added = new WeakSet<object>()
  const says = (path: Babel, words: RegExp) => Boolean(path.node.loc) && words.test(path.getSource())
  const hasChecks = (path: Babel) => says(path, EXPECTS) || (isOfEvaluations && says(path, ASSERTS))

  // A function may be sent to a browser as text, and must run there without us.
  function tracker(name: Tracker, place: Babel, ...given: Babel[]): Babel {
    const otherwise = name === 'background' ? '(run) => run()' : '(same) => same'
    const callee = template.expression.ast(`(globalThis[Symbol.for('${KEY}')]?.${name} ?? (${otherwise}))`)
    const call = types.callExpression(callee, [])
    const loc = place.loc && { start: place.loc.start, end: place.loc.start }
    types.traverseFast(call, (each: Babel) => added.add(Object.assign(each, { loc })))
    return Object.assign(call, { arguments: given })
  }

  /** Without `replaceWith`, which would have the node visited again. */
  function replace(path: Babel, node: Babel): void {
    path.container[path.key] = node
  }

  function trackFunction(path: Babel): void {
    if (!path.node.async || path.node.generator || !hasChecks(path)) return
    const { body } = path.node
    const block = types.isBlockStatement(body) ? body : types.blockStatement([types.returnStatement(body)])
    const done = path.scope.generateUidIdentifier('done')
    const begun = tracker(says(path, EXPECTS) ? 'expects' : 'asserts', path.node)
    const begin = types.variableDeclaration('const', [types.variableDeclarator(done, begun)])
    const end = types.blockStatement([template.statement.ast(`${done.name}?.()`)])
    path.node.body = types.blockStatement([begin, types.tryStatement(block, null, end)])
  }

  /** One with a name could tell itself from its wrapper, as when it removes itself as a listener. */
  function trackCallback(call: Babel, argument: Babel): void {
    if (!argument.isFunction() || argument.node.id || (argument.node.params.length && !hasChecks(argument))) return
    const isOnce = hasChecks(argument) && CALLING_ONCE.test(nameOf(call)) && call.parentPath.isExpressionStatement()
    replace(argument, tracker(isOnce ? 'pending' : 'job', argument.node, argument.node))
  }

  /** Only its receiver tells the method of an array from that of a stream, which does wait. */
  function trackIteration(call: Babel): void {
    const name = nameOf(call) === 'forEach' ? 'each' : NEVER_WAITING.test(nameOf(call)) && 'test'
    const { callee, arguments: given } = call.node
    if (!name || !callee.object || types.isSuper(callee.object) || !types.isExpression(given[0])) return
    if (name === 'test' && given[0].body && isALookUp(resultOfCallback(call))) return
    let receiver = callee.object
    if (types.isMemberExpression(callee)) {
      receiver = call.scope.generateDeclaredUidIdentifier('receiver')
      callee.object = types.assignmentExpression('=', receiver, callee.object)
    } else if (!isAPath(receiver)) return
    given[0] = tracker(name, call.node, given[0], types.cloneNode(receiver))
  }

  function isAPath(node: Babel): boolean {
    return node.object ? !node.computed && isAPath(node.object) : types.isIdentifier(node)
  }

  function describeExpect(call: Babel): void {
    const { arguments: given, loc } = call.node
    if (![1, 2].includes(given.length) || given.some((each: Babel) => types.isSpreadElement(each))) return
    if (given.length === 1) given.push(types.nullLiteral())
    given.push(types.stringLiteral(` at ${file}:${loc.start.line}:0`), types.booleanLiteral(isAStatement(call)))
  }

  function trackCall(call: Babel): void {
    if (!call.getFunctionParent()) refuseSharedWorker(call)
    if (added.has(call.node) || !call.node.loc || !call.getFunctionParent()) return
    added.add(call.node)
    const isMeant = !hasChecks(call)
    const isAlone = isMeant && goesOnAlone(call)
    for (const argument of call.get('arguments')) trackCallback(call, argument)
    if (!isOfEvaluations || call.get('callee').isSuper()) return
    trackIteration(call)
    if (isOurExpect(call)) describeExpect(call)
    if (isAlone) {
      const run = types.arrowFunctionExpression([], call.node)
      if (!suspends(call) && !isInAChain(call)) replace(call, tracker('background', call.node, run))
    } else if (isDropped(call) && !(isMeant && isInAnExecutor(call))) {
      replace(call, tracker('dropped', call.node, call.node))
    } else if (!call.isOptionalCallExpression() && !isOurExpect(call)) {
      trackUse(call)
    }
  }

  function trackUse(call: Babel): void {
    if (NEVER_WAITING.test(nameOf(call)) && call.get('arguments').slice(1).some(isAsync)) {
      replace(call, tracker('tested', call.node, call.node))
      return
    }
    const fields = isALookUp(call)
      ? []
      : [...new Set(fieldsAskedOf(call))].filter((name) => !(name in Promise.prototype))
    if (fields.length) replace(call, tracker('used', call.node, call.node, types.valueToNode(fields)))
  }

  /** It is given only data, so its checks would count for whichever attempt had started the queue. */
  function refuseSharedWorker(call: Babel): void {
    const { callee } = call.node
    const imported = call.scope.getBinding((callee.object ?? callee).name)?.path.parent.source?.value
    if (!QUEUES.test(imported ?? '')) return
    const workers = call.get('arguments').map(functionOf)
    if (!workers.some((each: Babel) => each && hasChecks(each))) return
    const why = 'The worker of a shared queue cannot tell which attempt it checks. Check its result in the body.'
    throw Object.assign(new Error(why), { loc: call.node.loc.start })
  }

  function trackNamedJob(path: Babel): void {
    const value = path.get('init')
    if (value.isFunction() && !value.node.id && path.getFunctionParent() && hasChecks(value)) {
      replace(value, tracker('job', value.node, value.node))
    }
  }

  return {
    Function: { exit: trackFunction },
    'CallExpression|OptionalCallExpression': { exit: trackCall },
    VariableDeclarator: { exit: trackNamedJob },
  }
}
