// What the syntax around a call says of how its result is used.

// biome-ignore lint/suspicious/noExplicitAny: the loader bundles Babel without its types
export type Babel = any

const LEAVING_WORK_BEHIND = /^(race|any|setTimeout|setInterval)$/
const LOOKING_UP = /^(get|at|pop|shift|peek|find|findLast)$/

export function nameOf(call: Babel): string {
  const { callee } = call.node
  return String(callee.property?.name ?? callee.name ?? callee.expressions?.at(-1).property?.name)
}

export function isOurExpect(call: Babel): boolean {
  const declared = call.scope.getBinding(call.node.callee.name)?.path
  return declared?.node.imported?.name === 'expect' && declared.parent.source.value === 'fairtrial'
}

/** As in `expect(turn).not.toSucceed()`, where nothing takes the result. */
export function isAStatement(expect: Babel): boolean {
  let last = expect
  while (last.key === 'object') last = last.parentPath
  return last.key === 'callee' && last.parentPath.parentPath.isExpressionStatement()
}

/** By the usual ways of saying that nothing will wait for all of it. */
export function goesOnAlone(call: Babel): boolean {
  const work = nameOf(call) === 'forEach' && call.node.arguments.length ? resultOfCallback(call) : call
  if (call.parentPath.isExpressionStatement() && isHandled(work)) return true
  return call.parentPath.isUnaryExpression({ operator: 'void' }) || LEAVING_WORK_BEHIND.test(nameOf(call))
}

/** The body of an arrow function. Any other callback stands for itself. */
export function resultOfCallback(call: Babel): Babel {
  const callback = call.get('arguments.0')
  return callback.isArrowFunctionExpression() ? callback.get('body') : callback
}

/** Then it cannot be moved into a function. */
export function suspends(call: Babel): boolean {
  let found = false
  call.traverse({
    'AwaitExpression|YieldExpression'(inner: Babel) {
      found ||= inner.getFunctionParent() === call.getFunctionParent()
    },
  })
  return found
}

export function isInAChain(call: Babel): boolean {
  return call.parent.type.startsWith('Optional')
}

export function isDropped(call: Babel): boolean {
  const parent = call.parentPath
  if (parent.isAwaitExpression()) return nameOf(call) === 'map' && parent.parentPath.isExpressionStatement()
  if (parent.isVariableDeclarator()) return parent.scope.getBinding(parent.node.id.name)?.referenced === false
  return parent.isExpressionStatement()
}

/** What is begun there hands its result to the new promise. */
export function isInAnExecutor(call: Babel): boolean {
  return Boolean(call.findParent((each: Babel) => each.isNewExpression() && each.node.callee.name === 'Promise'))
}

/** The fields that are read from it. An empty name stands for a test or a comparison. */
export function fieldsAskedOf(value: Babel): string[] {
  const parent = value.parentPath
  if (parent.type.startsWith('TS') || parent.isParenthesizedExpression()) return fieldsAskedOf(parent)
  if (parent.isVariableDeclarator()) {
    const { id } = parent.node
    if (id.type === 'ObjectPattern') return id.properties.map((each: Babel) => each.key?.name ?? '')
    const variable = parent.scope.getBinding(id.name)
    const uses = variable?.constant ? variable.referencePaths : []
    return uses.filter((use: Babel) => !use.parentPath.isVariableDeclarator()).flatMap(fieldsAskedOf)
  }
  if (value.key === 'object') return [parent.node.computed ? '' : (parent.node.property.name ?? '')]
  return isTested(value) ? [''] : []
}

function isTested(value: Babel): boolean {
  const parent = value.parentPath
  if (parent.isLogicalExpression()) return value.key === 'left' && parent.node.operator !== '??'
  if (parent.isBinaryExpression()) return parent.node.operator.endsWith('==')
  if (parent.isCallExpression()) return parent.node.callee.name === 'Boolean'
  return value.key === 'test' || value.key === 'discriminant' || parent.isUnaryExpression({ operator: '!' })
}

/** It may rightly be asked whether it has found a promise, as a cache is. */
export function isALookUp(value: Babel): boolean {
  return value.type.endsWith('CallExpression')
    ? LOOKING_UP.test(nameOf(value))
    : value.type.endsWith('MemberExpression')
}

/** Its errors are handled, which is how one says that nothing waits for it. */
function isHandled(call: Babel): boolean {
  if (!call.type.endsWith('CallExpression')) return false
  if (nameOf(call) === 'catch' || (nameOf(call) === 'then' && call.node.arguments.length === 2)) return true
  return (
    /^(then|finally)$/.test(nameOf(call)) && Boolean(call.node.callee.object) && isHandled(call.get('callee.object'))
  )
}

/** The one that is written there, or that a name of this file stands for. */
export function functionOf(value: Babel): Babel | undefined {
  const declared = value.isIdentifier() ? value.scope.getBinding(value.node.name)?.path : value
  const found = declared?.isVariableDeclarator() ? declared.get('init') : declared
  return found?.isFunction() ? found : undefined
}

export function isAsync(value: Babel): boolean {
  const found = functionOf(value)?.node
  return Boolean(found?.async && !found.generator)
}
