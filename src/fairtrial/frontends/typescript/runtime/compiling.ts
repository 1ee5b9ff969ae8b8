// Babel plugins: what is added to the user's code, and where the loader alone would change its meaning.

import { TRACKERS } from './awaiting.ts'
import { hasLegacyDecorators } from './tsconfig.ts'

// biome-ignore lint/suspicious/noExplicitAny: the loader bundles Babel without its types
type Babel = any

const CHECKS = /\b(expect|assert)\b|\.score\(/
const OF_EVALUATIONS = /\bexpect\b|['"]fairtrial['"]/
const CALLING_ONCE = /^(setTimeout|setImmediate|queueMicrotask|nextTick|exec|execFile|readFile|writeFile)$/
const NEVER_WAITING = /^(every|some|filter|find|findIndex|findLast)$/
const KEY = 'fairtrial.trackers'

Reflect.set(globalThis, Symbol.for(KEY), TRACKERS)

export function pluginsFor(file: string, source: string): unknown[] {
  const meaning = (babel: Babel) => ({
    visitor: { Program: (path: Babel) => path.traverse(asTypeScript(babel, file)) },
  })
  if (file.includes('/node_modules/')) return [meaning]
  const isOfEvaluations = OF_EVALUATIONS.test(source) || file.includes('/evals/')
  return [meaning, (babel: Babel) => ({ visitor: tracking(babel, isOfEvaluations) })]
}

/** An application drops promises on purpose, so that counts only in the code of the evaluations. */
function tracking({ types, template }: Babel, isOfEvaluations: boolean): object {
  const added = new WeakSet<object>()
  const hasChecks = (path: Babel) => path.node.loc && CHECKS.test(path.getSource())

  // A function may be sent to a browser as text, and must run there without us.
  function tracker(name: keyof typeof TRACKERS, place: Babel, ...given: Babel[]): Babel {
    const callee = template.expression.ast(`(globalThis[Symbol.for('${KEY}')]?.${name} ?? ((same) => same))`)
    const call = types.callExpression(callee, [])
    const loc = place.loc && { start: place.loc.start, end: place.loc.start }
    types.traverseFast(call, (each: Babel) => added.add(Object.assign(each, { loc })))
    return Object.assign(call, { arguments: given })
  }

  function trackFunction(path: Babel): void {
    if (!path.node.async || path.node.generator || !hasChecks(path)) return
    const { body } = path.node
    const block = types.isBlockStatement(body) ? body : types.blockStatement([types.returnStatement(body)])
    const done = path.scope.generateUidIdentifier('done')
    const begin = types.variableDeclaration('const', [types.variableDeclarator(done, tracker('checks', path.node))])
    const end = types.blockStatement([template.statement.ast(`${done.name}?.()`)])
    path.node.body = types.blockStatement([begin, types.tryStatement(block, null, end)])
  }

  function trackerOf(call: Babel, argument: Babel, position: number): keyof typeof TRACKERS | undefined {
    const { callee } = call.node
    const name = String(callee.property?.name ?? callee.name ?? callee.expressions?.at(-1).property?.name)
    if (isOfEvaluations && name === 'forEach' && position === 0 && !argument.isSpreadElement()) return 'each'
    if (!argument.isFunction()) return undefined
    if (isOfEvaluations && NEVER_WAITING.test(name) && argument.node.async) return 'test'
    if (!hasChecks(argument)) return argument.node.params.length ? undefined : 'job'
    return CALLING_ONCE.test(name) && call.parentPath.isExpressionStatement() ? 'pending' : 'job'
  }

  function trackCall(call: Babel): void {
    if (added.has(call.node) || !call.node.loc || !call.getFunctionParent()) return
    added.add(call.node)
    for (const [position, argument] of call.get('arguments').entries()) {
      const name = trackerOf(call, argument, position)
      if (name) call.node.arguments[position] = tracker(name, argument.node, argument.node)
    }
    if (isOfEvaluations && call.parentPath.isExpressionStatement() && !call.get('callee').isSuper()) {
      call.parentPath.node.expression = tracker('dropped', call.node, call.node)
    }
  }

  function trackNamedJob(path: Babel): void {
    const value = path.get('init')
    if (value.isFunction() && path.getFunctionParent() && hasChecks(value)) {
      path.node.init = tracker('job', value.node, value.node)
    }
  }

  return {
    Function: { exit: trackFunction },
    'CallExpression|OptionalCallExpression': { exit: trackCall },
    VariableDeclarator: { exit: trackNamedJob },
  }
}

function asTypeScript({ types }: Babel, file: string): object {
  return {
    Decorator(path: Babel) {
      if (hasLegacyDecorators(file)) return
      const why = 'Only experimental decorators can be compiled, and tsconfig.json does not set experimentalDecorators.'
      throw Object.assign(new Error(why), { loc: path.node.loc.start })
    },

    /** A field that uses a parameter property must be set after it, and JavaScript would set it before. */
    ClassBody(body: Babel) {
      const members: Babel[] = body.node.body
      const maker = members.find((each) => each.kind === 'constructor' && each.body)
      const fields = members.filter((each) => /Property$/.test(each.type) && each.value && !each.static)
      if (!maker?.params.some(types.isTSParameterProperty) || !fields.some(({ value }) => usesThis(types, value)))
        return
      const settings = fields.map((field) => {
        const isComputed = field.computed || types.isLiteral(field.key)
        const target = types.memberExpression(types.thisExpression(), types.cloneNode(field.key), isComputed)
        const setting = types.expressionStatement(types.assignmentExpression('=', target, field.value))
        field.value = null
        return setting
      })
      const afterSuper = maker.body.body.findIndex((each: Babel) => types.isSuper(each.expression?.callee)) + 1
      maker.body.body.splice(afterSuper, 0, ...settings)
    },
  }
}

/** At once, and not in a function that runs later. */
function usesThis(types: Babel, value: Babel): boolean {
  let found = false
  types.traverseFast(value, (node: Babel) => {
    found ||= types.isThisExpression(node)
  })
  return found && !types.isFunction(value)
}
