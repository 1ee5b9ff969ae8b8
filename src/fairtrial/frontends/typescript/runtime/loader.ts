// Loads the user's modules with jiti, and puts our own function behind each of their imports.

import { AsyncLocalStorage } from 'node:async_hooks'
import { existsSync, readFileSync } from 'node:fs'
import { createRequire, isBuiltin, Module } from 'node:module'
import { fileURLToPath } from 'node:url'
import type { Jiti, TransformOptions } from 'jiti'
import { counting, isAssertModule } from './asserts.ts'
import { ask, currentCall, tell } from './calls.ts'
import { pluginsFor } from './compiling.ts'
import { api } from './declarations.ts'
import { thrownAt, UsageError } from './errors.ts'
import { hear } from './files.ts'
import { here, noteSourceMap } from './places.ts'
import type { Settings } from './settings.ts'
import { refuseName } from './strictness.ts'

type Import = (specifier: string) => Promise<unknown>
type Resolve = (specifier: string) => string

const IMPORTER = 'fairtrial.importer'
/** In pieces, since jiti would not cache this file if it held the word. */
const FAILURE = ['exports.__JITI', 'ERROR__ = '].join('_')
const MAP = '//# sourceMappingURL=data:application/json;charset=utf-8;base64,'
/** Of the head of the function in which jiti runs a module. */
const WRAPPER_LENGTH =
  '(async function (exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve) { '.length
const LARGEST_TO_COMPILE = 2 ** 18
const natively = createRequire(__filename)
const commonJs = natively.cache
/** Taken before files.ts wraps it, since a source is told of as a source. */
const [readUnheard, existsUnheard] = [readFileSync, existsSync]
const compiled = new Set<string>()
const fairtrial = new Proxy(api, {
  get(_, name) {
    if (typeof name === 'symbol' || name in api || name === 'then' || name === '__esModule')
      return Reflect.get(api, name)
    return name === 'default' ? fairtrial : refuseName(name, "'fairtrial' has no export", Object.keys(api))
  },
}) as object

let settings: Settings
let compiler: Jiti

export function setUpLoader(given: Settings): void {
  settings = given
  compiler = settings.createJiti(__filename, { fsCache: settings.cache, interopDefault: false, sourceMaps: false })
  Reflect.set(globalThis, Symbol.for(IMPORTER), importer)
  const { require } = Module.prototype
  Module.prototype.require = function (this: Module, specifier: string) {
    if (specifier === 'fairtrial') return fairtrial
    const exports = require.call(this, specifier)
    return isAssertModule(specifier) && !this.filename?.includes('/node_modules/') ? counting(exports) : exports
  }
}

/** Compiled whatever its language, where jiti would leave JavaScript to Node. */
export async function load(file: string): Promise<unknown> {
  const begun = compiled.has(file) && commonJs[file]
  if (begun) return begun.exports
  // Its own interop copies each export at its first use, so that an exported `let` would never change.
  const jiti = settings.createJiti(file, {
    fsCache: false,
    moduleCache: true,
    interopDefault: false,
    tryNative: false,
    tsconfigPaths: true,
    virtualModules: { fairtrial },
    transform,
  })
  return jiti.evalModule(readUnheard(file, 'utf8'), { filename: file, async: true, forceTranspile: true })
}

function transform(options: TransformOptions): { code: string } {
  const file = options.filename ?? ''
  compiled.add(file)
  // A process that takes the place of another must run what that one did, even if the file has been edited since.
  const kept = file.includes('/node_modules/') ? null : ask(undefined, 'source', [file, options.source])
  const jsx = file.endsWith('x') && { runtime: 'automatic' as const }
  const source = (kept as string | null) ?? options.source
  const mapping = { sourceMaps: 'inline', sourceFileName: file, inputSourceMap: false }
  // Reuse passes over an edited comment, so none may reach the text of a function.
  const babel = { plugins: pluginsFor(file, source), comments: false, ...mapping }
  const output = compiler.transform({ ...options, source, jsx, babel, interopDefault: !options.async })
  const mapAt = output.lastIndexOf(MAP)
  const code = mapAt < 0 ? output : output.slice(0, mapAt)
  if (code.startsWith(FAILURE)) {
    const { line, message } = JSON.parse(code.slice(FAILURE.length))
    const why = String(message).split('\n')[0]?.replace(`${file}: `, '').replace('unknown file: ', '').trim()
    const error = new UsageError(`SyntaxError: ${why}`)
    throw Object.assign(error, { stack: `SyntaxError\n    at ${file}:${line || 1}:0` })
  }
  // All on the first line, so that no line number moves.
  const ours = `globalThis[Symbol.for('${IMPORTER}')](jitiImport, jitiESMResolve, __filename)`
  const start = options.async ? `'use strict'; jitiImport = ${ours}; ` : ''
  if (mapAt >= 0)
    noteSourceMap(file, output.slice(mapAt + MAP.length).split(' ')[0] ?? '', WRAPPER_LENGTH + start.length)
  return { code: start + code }
}

const importing = new AsyncLocalStorage<boolean>()
const lazyImports = new Map<string, Promise<unknown>>()
let lastLazyImport: Promise<unknown> = Promise.resolve()

function importer(usual: Import, resolve: Resolve, from: string): Import {
  return async (specifier) => {
    if (specifier === 'fairtrial') return fairtrial
    if (specifier.startsWith('fairtrial/'))
      throw new UsageError(`There is no '${specifier}'. Import all from 'fairtrial'.`)
    if (isAssertModule(specifier)) return counting((await usual(specifier)) as object)
    if (isBuiltin(specifier) || specifier.startsWith('data:')) return usual(specifier)
    const site = here()
    const file = sourceOf(resolved(specifier, resolve, site), from)
    tell(undefined, 'imported', from, specifier, file)
    const start = () => (isOwnModule(specifier, file) ? load(file) : namespaceOf(file, usual))
    try {
      return await (currentCall()?.kind === 'load' || importing.getStore() ? start() : inTurn(file, start))
    } catch (error) {
      // Such as a package that fails as it loads, whose stack has no line of the project.
      if (error instanceof Error) error.stack = `${error.stack}\n${site.stack}`
      throw error
    }
  }
}

function resolved(specifier: string, resolve: Resolve, site: Error): string {
  try {
    const url = resolve(specifier)
    return url.startsWith('file:') ? fileURLToPath(url) : url
  } catch {
    const advice = /^[./]/.test(specifier) ? '' : ' Is it installed, or an alias in the nearest tsconfig.json?'
    const error = new UsageError(`Cannot find module '${specifier}'.${advice}`)
    throw thrownAt(site, Object.assign(error, { code: 'ERR_MODULE_NOT_FOUND' }))
  }
}

/** As for tsc, the JavaScript beside a TypeScript file is only its output, and may be stale. */
function sourceOf(file: string, importer: string): string {
  if (!/\.[cm]?tsx?$/.test(importer) || file.includes('/node_modules/')) return file
  const sources = [file.replace(/\.([cm]?)js$/, '.$1ts'), file.replace(/\.jsx?$/, '.tsx')]
  return sources.find((source) => source !== file && existsUnheard(source)) ?? file
}

/** JavaScript of the project's own is compiled too, so that its imports and its checks are seen. */
function isOwnModule(specifier: string, file: string): boolean {
  if (!specifier.startsWith('.') || !/\.m?js$/.test(file) || file.includes('/node_modules/')) return false
  if (commonJs[file]) return compiled.has(file)
  const source = readUnheard(file, 'utf8')
  return source.length < LARGEST_TO_COMPILE && /^\s*(import|export)\b[^(]/m.test(source)
}

/** jiti would give a second attempt the exports of a module that the first is still loading. */
function inTurn(file: string, start: () => Promise<unknown>): Promise<unknown> {
  let loading = lazyImports.get(file)
  if (!loading) {
    loading = lastLazyImport.then(() => importing.run(true, start))
    lastLazyImport = loading.catch(() => {})
    lazyImports.set(file, loading)
  }
  return loading
}

/** A CommonJS module is imported as TypeScript and the bundlers do it, with all its names. */
async function namespaceOf(file: string, usual: Import): Promise<unknown> {
  const imported = file.endsWith('.json') ? natively(file) : await usual(file)
  if (compiled.has(file)) return imported
  hear('import', file)
  if (file.endsWith('.json')) return { ...imported, default: imported }
  const module = commonJs[file]
  if (!module) return imported
  const exports = Object(module.exports)
  if (exports.__esModule && 'default' in exports) return exports
  const named = Object.keys(exports).map((name) => [name, { enumerable: true, get: () => exports[name] }])
  return Object.create(exports, { ...Object.fromEntries(named), default: { value: module.exports, enumerable: true } })
}
