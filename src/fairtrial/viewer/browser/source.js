// Where documents come from: the server, or the file that this page is.
import { queryOf } from './address.js'
import { heldDocument, heldRun } from './held.js'

/**
 * @template {keyof Doc.All} Name
 * @param {Name} name @param {import('./address.js').Changes} params @returns {Promise<Doc.All[Name]>}
 */
export async function ask(name, params = {}) {
  const query = queryOf(params)
  if (heldRun) return /** @type {Doc.All[Name]} */ (heldDocument(name, Object.fromEntries(query)))
  const response = await fetch(`${name}?${query}`).catch(() => null)
  if (!response?.headers.get('Content-Type')?.includes('json')) {
    throw new Error(
      'The viewer has stopped. Start it again with `fairtrial view`, and open the address that it prints.',
    )
  }
  const body = await response.json()
  if (!response.ok) throw new Error(body.error)
  return body
}

/** A file holds one run. @param {string} run */
export function canOpen(run) {
  return !heldRun || run === heldRun
}
