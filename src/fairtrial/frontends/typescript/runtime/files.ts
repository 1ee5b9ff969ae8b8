// Tells the engine which files the user's code uses and which programs it starts, as Python's audit events do.

import * as childProcess from 'node:child_process'
import * as fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as workerThreads from 'node:worker_threads'
import { ask, currentCall, tell } from './calls.ts'
import { here } from './places.ts'
import type { Settings } from './settings.ts'

type Use =
  | 'read'
  | 'write'
  | 'append'
  | 'update'
  | 'copy'
  | 'list'
  | 'walk'
  | 'exists'
  | 'stat'
  | 'mkdir'
  | 'remove'
  | 'temporary'
type Given = unknown[]

/** By function, what it does to the paths that are its first arguments. */
const USES: Record<string, Use[]> = {
  readFile: ['read'],
  createReadStream: ['read'],
  openAsBlob: ['read'],
  writeFile: ['write'],
  appendFile: ['append'],
  truncate: ['write'],
  copyFile: ['read', 'write'],
  cp: ['copy', 'write'],
  rename: ['remove', 'write'],
  unlink: ['remove'],
  rm: ['remove'],
  mkdir: ['mkdir'],
  readdir: ['list'],
  opendir: ['list'],
  exists: ['exists'],
  access: ['exists'],
  stat: ['stat'],
  lstat: ['stat'],
}
const heard = new Set<string>()
let ours: string[] = []
/** Node builds some of these functions on others. */
let isInside = false

export function hear(use: Use | 'import', given: unknown): void {
  if (typeof given !== 'string' && !(given instanceof URL) && !Buffer.isBuffer(given)) return
  const file = resolve(given instanceof URL ? fileURLToPath(given) : String(given))
  if (ours.some((folder) => file.startsWith(folder))) return
  const call = currentCall()
  const isPackage = file.includes('/node_modules/')
  // The engine tells a body's reads from an agent's, and each evaluation's from another's.
  const key = isPackage ? `package ${use === 'import'}` : `${use} ${call?.isChecking ? call.id : ''} ${file}`
  if (heard.has(key) || (use !== 'import' && isLoaders())) return
  heard.add(key)
  if (isPackage) {
    if (use === 'import') tell(undefined, 'heard', 'package', file)
    return
  }
  // The engine must look at the file before it is changed, so this waits.
  ask(call, 'heard', [use === 'import' ? 'read' : use, file])
}

/** It tries many names for each import. What it finds is told as a source or an import. */
function isLoaders(): boolean {
  const caller = String(here().stack)
    .split('\n')
    .find((line, position) => position > 0 && !line.includes(__dirname))
  return Boolean(caller?.includes(ours[0] as string))
}

function wrap(holder: object, name: string, before: (...given: Given) => void): void {
  const usual = Reflect.get(holder, name)
  if (typeof usual !== 'function') return
  const apply = (_: unknown, self: unknown, given: Given) => {
    if (isInside) return Reflect.apply(usual, self, given)
    before(...given)
    isInside = true
    try {
      return Reflect.apply(usual, self, given)
    } finally {
      isInside = false
    }
  }
  Reflect.set(holder, name, new Proxy(usual, { apply }))
}

function wrapEachForm(name: string, before: (...given: Given) => void): void {
  wrap(fs, name, before)
  wrap(fs, `${name}Sync`, before)
  wrap(fs.promises, name, before)
}

function withOptions(use: Use, given: Given): Use {
  if (use === 'write' && String(Object(given[2]).flag).includes('a')) return 'append'
  return use === 'list' && Object(given[1]).recursive ? 'walk' : use
}

function useOfFlags(flags: unknown): Use {
  if (typeof flags === 'number') return flags & (fs.constants.O_WRONLY | fs.constants.O_RDWR) ? 'update' : 'read'
  if (typeof flags !== 'string') return 'read'
  if (flags.includes('w')) return 'write'
  if (flags.includes('+')) return 'update'
  return flags.includes('a') ? 'append' : 'read'
}

function hearProgram(command: unknown, ...rest: Given): void {
  const words = [command, ...(Array.isArray(rest[0]) ? rest[0] : [])].map(String)
  const options = rest.find((each) => typeof each === 'object' && !Array.isArray(each)) as { cwd?: string } | undefined
  ask(currentCall(), 'started', [words, resolve(String(options?.cwd ?? '.'))])
}

export function hearFiles(settings: Settings): void {
  ours = [settings.loader, settings.cache, __dirname]
  for (const [name, uses] of Object.entries(USES)) {
    wrapEachForm(name, (...given) => {
      for (const [position, use] of uses.entries()) hear(withOptions(use, given), given[position])
    })
  }
  wrapEachForm('open', (file, flags) => hear(useOfFlags(flags), file))
  wrap(fs, 'createWriteStream', (file, options) => hear(useOfFlags(Object(options).flags ?? 'w'), file))
  wrap(process, 'loadEnvFile', (file) => hear('read', file ?? '.env'))
  hearTemporaryFolders()
  for (const name of ['spawnSync', 'execSync', 'execFileSync']) wrap(childProcess, name, hearProgram)
  // Each way to start a program without waiting for it ends here.
  wrap(childProcess.ChildProcess.prototype, 'spawn', (options) => {
    const { args, cwd } = options as { args: string[]; cwd?: string }
    hearProgram(args[0], args.slice(1), { cwd })
  })
  const construct = (usual: typeof workerThreads.Worker, given: Given, made: new () => object) => {
    hearProgram(
      'node',
      [given[0]].filter((script) => typeof script === 'string' && script.startsWith('/')),
    )
    return Reflect.construct(usual, given, made)
  }
  Reflect.set(workerThreads, 'Worker', new Proxy(workerThreads.Worker, { construct }))
  syncBuiltinESMExports()
}

/** The name is known only afterwards. */
function hearTemporaryFolders(): void {
  const made = (folder: unknown) => {
    hear('temporary', folder)
    return folder
  }
  const { mkdtempSync } = fs
  const { mkdtemp } = fs.promises
  Reflect.set(fs, 'mkdtempSync', (...given: Given) => made(Reflect.apply(mkdtempSync, fs, given)))
  Reflect.set(fs.promises, 'mkdtemp', (...given: Given) => Reflect.apply(mkdtemp, fs.promises, given).then(made))
}
