// Answers from the documents that `show --html` put into this page. Lists are cut here as in listing.py.
import { folded, wantedIn, without } from './address.js'

/** @typedef {import('./address.js').Params} Params */

const CONTROLS = ['run', 'q', 'sort', 'reverse', 'page', 'around']
const EXCERPT = 60
/** @type {Map<string, unknown>} */
const parsed = new Map()

export const heldRun = /** @type {string | null} */ (part('id'))

export class LeftOut extends Error {
  constructor() {
    super('This file leaves that out, to stay small. `fairtrial view` shows it, in the project that has the run.')
  }
}

/** @param {string} name */
function part(name) {
  if (!parsed.has(name)) parsed.set(name, JSON.parse(document.getElementById(`data-${name}`)?.textContent ?? 'null'))
  return parsed.get(name)
}

/** @param {string} name */
function listing(name) {
  return /** @type {Doc.HeldListing} */ (part(name))
}

/** What the file lacks of a list, in sentences. @param {'attempts' | 'cases'} name @param {Params} params */
export function leftOutOf(name, params) {
  if (!heldRun) return []
  const { leftOut, cutTexts } = listing(name)
  const which = name === 'attempts' ? 'attempts, passes first' : 'cases, from the end'
  return [
    leftOut > 0 && `This file leaves out ${leftOut.toLocaleString('en')} ${which}. `,
    cutTexts > 0 && params.q && `Here the search reads only the start of ${cutTexts.toLocaleString('en')} long ones.`,
  ]
}

/** @param {string} name @param {Params} params @returns {unknown} */
export function heldDocument(name, params) {
  if (params.run && params.run !== heldRun) throw new LeftOut()
  if (name === 'attempts' || name === 'cases') return found(listing(name), params)
  if (name === 'neighbours') return neighbours(listing('attempts'), params)
  const wanted = keyOf(params.page === '1' ? without(params, 'page') : params)
  const held = /** @type {Doc.HeldDocument[] | null} */ (part(name))?.find(([query]) => keyOf(query) === wanted)
  if (!held) throw new LeftOut()
  return held[1]
}

/** @param {Params} params */
function keyOf(params) {
  return JSON.stringify(Object.entries(params).sort())
}

/** @param {Doc.HeldListing} held @param {Params} params */
function subsets(held, params) {
  return Object.entries(without(params, ...CONTROLS)).map(([name, value]) => {
    const facet = Object.entries(held.facets).find(([each]) => each === name)?.[1] ?? {}
    const [label, rows] = (Object.hasOwn(facet, value) && facet[value]) || [`${name}: ${value}`, []]
    return { name, label, rows }
  })
}

/** The positions of the rows that match. @param {Doc.HeldListing} held @param {Params} params */
function matching(held, params) {
  let numbers = held.numbers
  if (params.sort) {
    const order = held.orders[params.sort]
    if (!order) throw new Error(`This run cannot be sorted by ${params.sort}.`)
    numbers = [...('reverse' in params ? order[0].toReversed() : order[0]), ...order[1]]
  }
  for (const { rows } of subsets(held, params)) {
    const members = new Set(rows)
    numbers = numbers.filter((number) => members.has(number))
  }
  const positions = new Map(held.numbers.map((number, position) => [number, position]))
  const wanted = wantedIn(params)
  return numbers
    .map((number) => positions.get(number) ?? 0)
    .filter((at) => folded(held.texts[at] ?? '').includes(wanted))
}

/** @param {Doc.HeldListing} held @param {Params} params */
function found(held, params) {
  const all = matching(held, params)
  const pages = Math.max(1, Math.ceil(all.length / held.pageSize))
  const page = Math.min(Math.max(1, Number(params.page) || 1), pages)
  const shown = all.slice((page - 1) * held.pageSize, page * held.pageSize)
  const wanted = wantedIn(params)
  return {
    paging: { page, pages, total: all.length },
    filters: subsets(held, params),
    rows: shown.map((position) => held.rows[position]),
    excerpts: shown.map((position) => (wanted ? excerpt(held.texts[position] ?? '', wanted) : '')),
  }
}

/** @param {string} text @param {string} wanted */
function excerpt(text, wanted) {
  const start = folded(text).indexOf(wanted)
  const shown = folded(text).length === text.length ? text : folded(text)
  return shown.slice(Math.max(0, start - EXCERPT), start + wanted.length + EXCERPT)
}

/** @param {Doc.HeldListing} held @param {Params} params @returns {Doc.Neighbours} */
function neighbours(held, params) {
  const numbers = matching(held, params).map((position) => held.numbers[position])
  const place = numbers.indexOf(Number(params.around)) + 1
  return {
    place: place || null,
    page: Math.max(1, Math.ceil(place / held.pageSize)),
    total: numbers.length,
    before: numbers[place - 2] ?? null,
    after: numbers[place] ?? null,
  }
}
