// A Babel plugin that adds calls of the trackers in awaiting.ts to the user's code.

import { TRACKERS } from './awaiting.ts'

// biome-ignore lint/suspicious/noExplicitAny: the loader bundles Babel without its types
export type Babel = any
type Tracker = keyof typeof TRACKERS

const EXPECTS = /\bexpect\b|\.score\(/
const ASSERTS = /\bassert\b/
const CALLING_ONCE = /^(setTimeout|setImmediate|queueMicrotask|nextTick|exec|execFile|readFile|writeFile)$/
const ITERATING = new Map<string, Tracker>([
  ['forEach', 'each'],
  ['every', 'test'],
  ['some', 'test'],
  ['filter', 'pick'],
  ['find', 'pick'],
  ['findIndex', 'pick'],
  ['findLast', 'pick'],
])
const OF_PROMISES = /^(then|catch|finally|constructor)$/
const QUEUES = /^(async|neo-async|fastq|better-queue)(\/|$)/
const LEAVING_WORK_BEHIND = /^(race|any|setTimeout|setInterval)$/
const SUSPENDING = /\b(await|yield)\b/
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
    const name = ITERATING.get(nameOf(call))
    const { callee, arguments: given } = call.node
    if (!name || !callee.object || types.isSuper(callee.object) || !types.isExpression(given[0])) return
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
    for (const argument of call.get('arguments')) trackCallback(call, argument)
    if (!isOfEvaluations || call.get('callee').isSuper()) return
    trackIteration(call)
    if (isOurExpect(call)) describeExpect(call)
    const isMeant = !hasChecks(call)
    if (isMeant && goesOnAlone(call)) {
      const run = types.arrowFunctionExpression([], call.node)
      if (!says(call, SUSPENDING) && !isInAChain(call)) replace(call, tracker('background', call.node, run))
    } else if (isDropped(call) && !(isMeant && isInAnExecutor(call))) {
      replace(call, tracker('dropped', call.node, call.node))
    } else if (isAsync(call.get('callee'))) {
      if (isACondition(call)) replace(call, tracker('condition', call.node, call.node))
      else if (isAskedForAField(call)) replace(call, tracker('field', call.node, call.node))
    } else if (ITERATING.has(nameOf(call)) && call.get('arguments').slice(1).some(isAsync) && !isInAChain(call)) {
      replace(call, tracker('tested', call.node, call.node))
    }
  }

  /** It is given only data, so its checks would count for whichever attempt had started the queue. */
  function refuseSharedWorker(call: Babel): void {
    const { callee } = call.node
    const imported = call.scope.getBinding((callee.object ?? callee).name)?.path.parent.source?.value
    if (
      !QUEUES.test(imported ?? '') ||
      !call
        .get('arguments')
        .map(functionOf)
        .some((each: Babel) => each && hasChecks(each))
    )
      return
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

function nameOf(call: Babel): string {
  const { callee } = call.node
  return String(callee.property?.name ?? callee.name ?? callee.expressions?.at(-1).property?.name)
}

function isOurExpect(call: Babel): boolean {
  const declared = call.scope.getBinding(call.node.callee.name)?.path
  return declared?.node.imported?.name === 'expect' && declared.parent.source.value === 'fairtrial'
}

/** As in `expect(turn).not.toSucceed()`, where nothing takes the result. */
function isAStatement(expect: Babel): boolean {
  let last = expect
  while (last.key === 'object') last = last.parentPath
  return last.key === 'callee' && last.parentPath.parentPath.isExpressionStatement()
}

/** By the usual ways of saying that nothing will wait for all of it. */
function goesOnAlone(call: Babel): boolean {
  const isHandled = nameOf(call) === 'catch' || (nameOf(call) === 'then' && call.node.arguments.length === 2)
  if (call.parentPath.isExpressionStatement() && isHandled) return true
  return call.parentPath.isUnaryExpression({ operator: 'void' }) || LEAVING_WORK_BEHIND.test(nameOf(call))
}

function isInAChain(call: Babel): boolean {
  return call.parent.type.startsWith('Optional')
}

function isDropped(call: Babel): boolean {
  const parent = call.parentPath
  if (parent.isAwaitExpression()) return nameOf(call) === 'map' && parent.parentPath.isExpressionStatement()
  if (parent.isVariableDeclarator()) return parent.scope.getBinding(parent.node.id.name)?.referenced === false
  return parent.isExpressionStatement()
}

/** What is begun there hands its result to the new promise. */
function isInAnExecutor(call: Babel): boolean {
  return Boolean(call.findParent((each: Babel) => each.isNewExpression() && each.node.callee.name === 'Promise'))
}

function isACondition(value: Babel): boolean {
  const parent = value.parentPath
  if (parent.isVariableDeclarator()) {
    const variable = parent.scope.getBinding(parent.node.id.name)
    const isTested = (use: Babel) => !use.parentPath.isVariableDeclarator() && isACondition(use)
    return Boolean(variable?.constant && variable.referencePaths.every(isTested))
  }
  const isLeftOfAnd = value.key === 'left' && parent.isLogicalExpression({ operator: '&&' })
  return value.key === 'test' || isLeftOfAnd || parent.isUnaryExpression({ operator: '!' })
}

function isAskedForAField(value: Babel): boolean {
  const parent = value.parentPath
  if (parent.type.startsWith('TS') || parent.isParenthesizedExpression()) return isAskedForAField(parent)
  if (parent.isVariableDeclarator()) return parent.get('id').isObjectPattern()
  return value.key === 'object' && !parent.node.computed && !OF_PROMISES.test(parent.node.property.name)
}

/** The one that is written there, or that a name of this file stands for. */
function functionOf(value: Babel): Babel | undefined {
  const declared = value.isIdentifier() ? value.scope.getBinding(value.node.name)?.path : value
  const found = declared?.isVariableDeclarator() ? declared.get('init') : declared
  return found?.isFunction() ? found : undefined
}

/** Any other may rightly be asked whether it has a promise, as a cache is. */
function isAsync(value: Babel): boolean {
  const found = functionOf(value)?.node
  return Boolean(found?.async && !found.generator)
}
