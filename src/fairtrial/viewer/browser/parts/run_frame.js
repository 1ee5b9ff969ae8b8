// What names a run, and the tabs above each of its views.
import { addressOf, here } from '../address.js'
import { el } from '../dom.js'
import { heldRun } from '../held.js'
import { canOpen } from '../source.js'
import { badge, callout, heading, link, soft } from './basics.js'

const TABS = { run: 'Overview', cases: 'Cases', agents: 'Agents', failures: 'Failures', attempts: 'Attempts' }

/** @param {Doc.RunLine} run */
export function whenOf(run) {
  const date = new Date(run.created)
  return Number.isNaN(date.getTime()) ? '' : date.toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })
}

/** @param {Doc.RunLine} run */
export function runLink(run) {
  return link(canOpen(run.id) ? addressOf('run', { run: run.id }) : null, run.name)
}

/** @param {Doc.RunLine} run */
export function runFacts(run) {
  const command = run.command && el('code', {}, run.command)
  return soft(whenOf(run), run.origin && `commit ${run.origin}`, command, el('code', {}, run.id))
}

/** @param {Doc.RunLine} run @param {import('../dom.js').Child[]} content */
export function inRun(run, ...content) {
  const { view } = here()
  const tabs = Object.entries(TABS).map(([name, text], position) => {
    const href = addressOf(name, { run: run.id })
    return el('a', { href, 'aria-current': name === view && 'page', 'data-key': position + 1 }, text)
  })
  const selection =
    run.selection && `This run took only part of the cases, and its figures hold only for those: ${run.selection}.`
  const compare = !heldRun && link(addressOf('runs', { with: run.id }), 'Compare…')
  return {
    title: `${Reflect.get(TABS, view)} · ${run.name}`,
    content: [
      el('div', {}, heading(badge(run.status), ' ', run.name), runFacts(run)),
      el('nav', { class: 'tabs', 'aria-label': 'This run' }, tabs, compare),
      el('div', { class: 'stack' }, callout('bad', run.damage), callout('warn', selection), content),
    ],
  }
}
