// Counts and means. Each is a link to the attempts that it rests on.
import { addressOf } from '../address.js'
import { el, svg } from '../dom.js'
import { canOpen } from '../source.js'
import { dotted, link, toneOf } from './basics.js'

/** @typedef {import('../address.js').Changes} Filter */

/** One attempt needs no list. @param {Filter} filter @param {number} [count] */
export function attemptsAddress(filter, count) {
  if (count === 0 || !canOpen(String(filter.run))) return null
  return addressOf(count === 1 ? 'first' : 'attempts', filter)
}

/** @param {Doc.Tally} tally @param {Filter} filter */
export function counts(tally, filter) {
  const [passes, ...others] = tally.counts
  const parts = others.map(({ outcome, count, text }) => link(attemptsAddress({ ...filter, outcome }, count), text))
  // With no pass to show, the headline leads to them all.
  const first = passes?.count
    ? attemptsAddress({ ...filter, outcome: 'pass' }, passes.count)
    : attemptsAddress(filter, tally.total)
  return el('div', { class: 'counts' }, dotted([el('b', {}, link(first, passes?.text)), ...parts]))
}

/** @param {Doc.Tally} tally */
export function meter(tally) {
  let x = 0
  const bars = tally.counts.map(({ outcome, count }) => {
    const width = (100 * count) / tally.total
    x += width
    const isUndone = outcome === 'skipped' || outcome === 'pending'
    return !isUndone && count > 0 && svg('rect', { class: toneOf(outcome), x: x - width, width, height: 1 })
  })
  return svg('svg', { class: 'meter', viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, bars)
}

/** @param {string} name @param {Doc.Estimate} estimate @param {string | null} href */
export function estimateLine(name, estimate, href) {
  const note = estimate.note && el('span', { class: 'soft' }, ` ${estimate.note}`)
  return el('div', { class: 'estimate' }, link(href, name && `${name} `, el('b', {}, estimate.text)), note)
}

/** @param {Record<string, Doc.Estimate>} scores @param {Filter} filter @param {number} total */
export function scoreLines(scores, filter, total) {
  return Object.entries(scores).map(([name, score]) =>
    estimateLine(name, score, attemptsAddress({ ...filter, sort: `score:${name}` }, total)),
  )
}

/** @param {Doc.Tally} tally @param {Filter} filter */
export function rateLine(tally, filter) {
  return tally.rate.interval && estimateLine('pass rate', tally.rate, attemptsAddress(filter))
}
