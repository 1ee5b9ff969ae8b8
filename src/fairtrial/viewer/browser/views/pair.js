// Two attempts side by side, aligned, with the first point at which they part.
import { addressOf, changed } from '../address.js'
import { el } from '../dom.js'
import { aligned, isTooLongToAlign } from '../parts/align.js'
import { badge, callout, heading, link, soft, titleText } from '../parts/basics.js'
import { stepView } from '../parts/step.js'
import { ask } from '../source.js'
import { factsOf, isSettled } from './attempts.js'

/** @typedef {import('../parts/align.js').Pair} Pair */

// These differ between any two attempts, and are no part of the work.
const UNALIGNED = ['phase', 'model', 'log', 'egress']
const CONTEXT = 50
const WORDS = ['assistant', 'reasoning']

/** @type {import('../main.js').View} */
export async function pairView(params) {
  const [run, number] = params.with?.split('/') ?? []
  const pages = await Promise.all([
    ask('attempt', { run: params.run, number: params.number }),
    ask('attempt', { run, number }),
  ])
  // Where one side's diffs are lost, the other's would pass for a difference.
  const leftOut = pages.every((page) => page.hasDiffs) ? UNALIGNED : [...UNALIGNED, 'diff']
  const [left, right] = [stepsOf(pages[0], leftOut), stepsOf(pages[1], leftOut)]
  const pairs = aligned(left, right)
  const first = pairs.findIndex(differenceIn)
  const rows = pairs.map((pair, position) => {
    const difference = differenceIn(pair)
    const label = `${position + 1}. ${position === first ? `Here they part: ${difference}` : difference || 'the same'}`
    const sides = pages.map((page, side) => {
      const step = pair[side]
      return el(
        'div',
        { class: 'side', 'data-side': 'AB'[side] },
        step && stepView(step, { run: page.run, number: page.row.number }),
        difference && step && firstDifference(step, pair[1 - side]),
      )
    })
    const classes = ['pair', difference ? 'differs' : 'same', position === first && 'parting'].filter(Boolean).join(' ')
    return el(
      'div',
      { class: classes, id: `step-${position}`, tabindex: -1 },
      el('div', { class: 'label' }, label),
      sides,
    )
  })
  return {
    title: 'Two attempts',
    isFinal: pages.every((page) => isSettled(page.row)),
    content: [
      heading('Two attempts'),
      el(
        'div',
        { class: 'pair' },
        pages.map((page, side) => summary(page, 'AB'.charAt(side))),
      ),
      callout('live', parting(pairs, first, pages)),
      callout('warn', isTooLongToAlign(left, right) && 'They are too long to align, so their steps stand in order.'),
      el('section', { 'aria-label': 'Steps' }, rows),
    ],
  }
}

/** @param {Doc.AttemptPage} page @param {string[]} leftOut */
function stepsOf(page, leftOut) {
  return [
    ...page.steps.filter((step) => !leftOut.includes(step.kind)),
    ...page.reasons.filter((step) => step.kind === 'cause'),
  ]
}

/** In a long text, the place is hard to find by eye. @param {Doc.Step} step @param {Doc.Step | null | undefined} other */
function firstDifference(step, other) {
  for (const [position, part] of step.parts.entries()) {
    const [own, theirs] = [part.text.text, other?.parts[position]?.text.text]
    if (theirs === undefined || own === theirs) continue
    let start = 0
    while (own[start] === theirs[start]) start++
    const excerpt = [own.slice(Math.max(0, start - CONTEXT), start), el('mark', {}, own.slice(start, start + CONTEXT))]
    return start > 2 * CONTEXT && el('div', { class: 'quote' }, 'The first difference: …', excerpt)
  }
  return null
}

/** Empty for equal steps. @param {Pair} pair */
function differenceIn([one, other]) {
  if (!one || !other) return `only ${one ? 'A' : 'B'} has this step`
  if (one.kind !== other.kind) return 'other steps'
  if (one.action !== other.action) return { tool: 'other calls', diff: 'other changes' }[one.kind] ?? 'other text'
  return one.result === other.result ? '' : 'the same step, with another result'
}

/** Two models seldom use the same words, so the first difference in what they did is named too. @param {Pair[]} pairs @param {number} first @param {Doc.AttemptPage[]} pages */
function parting(pairs, first, pages) {
  if (first < 0)
    return pages.some((page) => page.missing.length)
      ? 'What is recorded of them is the same.'
      : 'Their steps are the same.'
  /** @param {number} position */
  function place(position) {
    const attributes = { href: changed({ step: position }), 'data-key': position === first && 'f' }
    return [el('a', attributes, `step ${position + 1}`), `: ${differenceIn(pairs[position] ?? [null, null])}. `]
  }
  const acted = pairs.findIndex(
    ([one, other]) => !WORDS.includes((one ?? other)?.kind ?? '') && one?.action !== other?.action,
  )
  const isWhole = !pages.some((page) => page.missing.length)
  return [
    isWhole ? 'They first part at ' : 'Something of them is missing. What is recorded first differs at ',
    place(first),
    acted > first && ['What they did first differs at ', place(acted)],
  ]
}

/** @param {Doc.AttemptPage} page @param {string} side */
function summary({ run, row, cell, missing }, side) {
  const name = link(addressOf('attempt', { run, number: row.number }), titleText(row.title, row.case))
  return el(
    'div',
    { class: 'card' },
    el('h3', {}, `${side} `, badge(row.outcome), ' ', name, ' ', row.mark && badge(row.mark, 'warn')),
    soft(cell, ...factsOf(row), `${run}/${row.number}`),
    row.reason && el('div', { class: 'reason' }, row.reason),
    missing.map((text) => callout('warn', text)),
  )
}
