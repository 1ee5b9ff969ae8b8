// A forgotten `await` ends a body before its checks have run. Here each such case leaves a loose end.

import { type Call, currentCall, type LooseEnd, within } from './calls.ts'
import { here } from './places.ts'

const CHECKS = /\b(expect|assert)\b|\.score\(/
const CALLING_BACK = new Set(['then', 'setTimeout', 'setImmediate'])
const TRACKER = 'fairtrial.track'

class Awaited<T> extends Promise<T> {
  onAwait: (() => void) | undefined

  static override get [Symbol.species]() {
    return Promise
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    if (onValue) this.onAwait?.()
    return super.then(onValue, onError)
  }
}

/** It is a loose end of the call until it has been both awaited and settled. */
export function toBeAwaited<T>(call: Call, end: LooseEnd, work: Promise<T>): Promise<T> {
  let waitsFor = 2
  const oneLess = () => {
    waitsFor -= 1
    if (!waitsFor) call.looseEnds.delete(end)
  }
  const promise = new Awaited<T>((resolve, reject) => {
    work.then(
      (value) => {
        oneLess()
        resolve(value)
      },
      (error) => {
        oneLess()
        // The loose end says more than an unhandled rejection would.
        if (promise.onAwait) promise.then(undefined, () => {})
        reject(error)
      },
    )
  })
  promise.onAwait = () => {
    promise.onAwait = undefined
    end.why = 'the body ended while this call was under way, so an `await` is missing above it'
    oneLess()
  }
  call.looseEnds.add(end)
  return promise
}

/** Compiled code calls this as it begins something that has checks in it, and the result when that is over. */
function track(): () => void {
  const call = currentCall()
  if (!call?.isChecking) return () => {}
  const end = { matcher: 'await', label: '', site: here(), why: 'the body ended before the checks here had run' }
  call.looseEnds.add(end)
  return () => call.looseEnds.delete(end)
}

function trackCallback(callback: (...given: unknown[]) => unknown): (...given: unknown[]) => unknown {
  const done = track()
  return (...given) => {
    done()
    return callback(...given)
  }
}

/** A queue that all attempts share would run it in the context of whichever came first. */
function bindCallback(callback: (...given: unknown[]) => unknown): unknown {
  const call = currentCall()
  if (!call?.isChecking) return callback
  return new Proxy(callback, { apply: (_, self, given) => within(call, () => Reflect.apply(callback, self, given)) })
}

Reflect.set(globalThis, Symbol.for(TRACKER), { track, trackCallback, bindCallback })

// biome-ignore lint/suspicious/noExplicitAny: the loader bundles Babel without its types
type Babel = any

/** A Babel plugin. It tracks each async function with checks, and each such callback whose promise or timer is dropped. */
export function trackingChecks({ types, template }: Babel): object {
  const tracker = `globalThis[Symbol.for('${TRACKER}')]`
  const hasChecks = (path: Babel) => path.node.loc && CHECKS.test(path.getSource())
  const isWrapper = (callee: Babel) => ['trackCallback', 'bindCallback'].includes(callee.property?.name)
  const at = (node: Babel, made: Babel) => {
    const loc = { start: node.loc.start, end: node.loc.start }
    types.traverseFast(made, (each: Babel) => Object.assign(each, { loc }))
    return made
  }

  function trackFunction(path: Babel): void {
    if (!path.node.async || path.node.generator || !hasChecks(path)) return
    const { body } = path.node
    const block = types.isBlockStatement(body) ? body : types.blockStatement([types.returnStatement(body)])
    const done = path.scope.generateUidIdentifier('done')
    const begin = at(path.node, template.statement.ast(`const ${done.name} = ${tracker}.track()`))
    const end = types.blockStatement([template.statement.ast(`${done.name}()`)])
    path.node.body = types.blockStatement([begin, types.tryStatement(block, null, end)])
  }

  function wrapCallbacks(call: Babel): void {
    const { callee } = call.node
    const isDropped = call.parentPath.isExpressionStatement() && CALLING_BACK.has(callee.property?.name ?? callee.name)
    for (const [position, callback] of call.get('arguments').entries()) {
      if (!callback.isFunction() || !hasChecks(callback) || !call.getFunctionParent() || isWrapper(callee)) continue
      const name = isDropped && position === 0 ? 'trackCallback' : 'bindCallback'
      const wrapper = at(callback.node, template.expression.ast(`${tracker}.${name}`))
      call.node.arguments[position] = types.callExpression(wrapper, [callback.node])
    }
  }

  return { visitor: { Function: { exit: trackFunction }, CallExpression: { exit: wrapCallbacks } } }
}
