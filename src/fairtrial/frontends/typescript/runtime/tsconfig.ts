// The one setting of tsconfig.json that the loader does not read by itself.

import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

export function hasLegacyDecorators(file: string): boolean {
  for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder)) {
    const config = join(folder, 'tsconfig.json')
    if (existsSync(config)) return setsThem(config, new Set())
  }
  return false
}

function setsThem(config: string, seen: Set<string>): boolean {
  const text = readFileSync(config, 'utf8').replace(/^\s*(\/\/|\/\*).*/gm, '')
  const own = /"experimentalDecorators"\s*:\s*(true|false)/.exec(text)
  if (own) return own[1] === 'true'
  const others = [...text.matchAll(/"(?:extends|path)"\s*:\s*("[^"]*"|\[[^\]]*\])/g)].flatMap(([, names]) => {
    return Array.from(String(names).matchAll(/"([^"]*)"/g), ([, name]) => found(String(name), config))
  })
  return others.some((other) => other && !seen.has(other) && setsThem(other, seen.add(other)))
}

function found(name: string, from: string): string | undefined {
  for (const spelling of [name, `${name}/tsconfig.json`]) {
    try {
      const file = createRequire(from).resolve(spelling)
      if (file.endsWith('.json')) return file
    } catch {}
  }
  return undefined
}
