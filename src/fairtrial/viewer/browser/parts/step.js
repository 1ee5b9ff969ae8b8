// One step of a conversation.
import { addressOf } from '../address.js'
import { el } from '../dom.js'
import { badge, link } from './basics.js'
import { partView } from './text.js'

/** @param {Doc.Step} step */
export function isSubAgent(step) {
  return !['main', 'judge', 'other'].includes(step.agent)
}

/** @param {number} seconds */
export function clock(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 2 : 1)}s`
  return `${Math.floor(seconds / 60)}m ${String(Math.floor(seconds % 60)).padStart(2, '0')}s`
}

/** @param {Doc.Step} step @param {import('./text.js').Owner} owner @param {string} [id] */
export function stepView(step, owner, id) {
  const who = isSubAgent(step)
    ? `sub-agent ${step.agent}`
    : { judge: 'the judge', other: 'another program' }[step.agent]
  const head = el(
    'div',
    { class: 'head' },
    el('span', { class: 'kind' }, step.kind),
    step.title && el('b', {}, step.title),
    who && badge(who, 'live'),
    step.status && badge(step.status, step.tone),
    step.facts && el('span', { class: 'soft' }, step.facts),
    step.call !== null && link(addressOf('call', { ...owner, call: step.call }), 'What it was sent'),
    step.at !== null && el('span', { class: 'soft time' }, clock(step.at)),
  )
  const classes = ['step', `is-${step.kind}`, step.tone, isSubAgent(step) && 'nested'].filter(Boolean).join(' ')
  return el(
    'div',
    { class: classes, id, tabindex: id && -1 },
    head,
    step.parts.map((part) => partView(part, owner)),
  )
}
