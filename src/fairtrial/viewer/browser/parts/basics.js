// The small pieces that every view uses.
import { el } from '../dom.js'

/** @typedef {import('../dom.js').Child} Child */

const TONES = Object.entries({
  good: ['pass', 'passed', 'helped', 'no real difference', 'nothing changed', 'fixed', 'gate met'],
  bad: ['fail', 'failed', 'made it worse', 'run error', 'damaged', 'broke', 'gate not met'],
  warn: ['infra error', 'error', 'cancelled', 'stopped', 'unfinished', 'incomplete', "can't tell yet", 'concern'],
  live: ['running', 'pending'],
})

/** @param {string} word */
export function toneOf(word) {
  return TONES.find(([, words]) => words.includes(word))?.[0] ?? 'plain'
}

/** @param {string} word @param {string} tone */
export function badge(word, tone = toneOf(word)) {
  return el('span', { class: `badge ${tone}` }, word)
}

/** @param {Child[]} parts @returns {Child[]} */
export function dotted(parts) {
  return parts.filter(Boolean).map((part, position) => [position ? ' · ' : '', part])
}

/** A line of lesser facts. @param {Child[]} parts */
export function soft(...parts) {
  return parts.some(Boolean) && el('div', { class: 'soft' }, dotted(parts))
}

/** @param {string | null} href @param {Child[]} children */
export function link(href, ...children) {
  return href === null ? el('span', {}, children) : el('a', { href }, children)
}

/** It takes the focus when its view opens. @param {Child[]} children */
export function heading(...children) {
  return el('h1', { tabindex: -1 }, children)
}

/** Nothing, when it has no items. @param {string} title @param {Child[]} items @param {Child} after */
export function section(title, items, after = null) {
  return items.length > 0 && el('section', { 'aria-label': title }, el('h2', {}, title), items, after)
}

/** @param {string} tone @param {Child[]} children */
export function callout(tone, ...children) {
  return children.some(Boolean) && el('p', { class: `callout ${tone}` }, children)
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`
}

/** With its groups, since two evaluations may share a name. @param {Doc.Title} title @param {string} [within] */
export function titleText(title, within) {
  return [...title.groups, title.name, within].filter(Boolean).join(' › ')
}

/**
 * On a narrow screen each row becomes a card, whose cells carry their column's name.
 * @param {{ name: string, header?: Child, sorted?: string | null }[]} columns @param {Child[][]} rows
 */
export function table(columns, rows) {
  const headers = columns.map((each) => el('th', { scope: 'col', 'aria-sort': each.sorted }, each.header ?? each.name))
  const lines = rows.map(([first, ...others]) => {
    const cells = others.map((cell, position) => el('td', { 'data-name': columns[position + 1]?.name }, cell))
    return el('tr', {}, el('th', { scope: 'row' }, first), cells)
  })
  return el(
    'div',
    { class: 'card table' },
    el('table', {}, el('thead', {}, el('tr', {}, headers)), el('tbody', {}, lines)),
  )
}
