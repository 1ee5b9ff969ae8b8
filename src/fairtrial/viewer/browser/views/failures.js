// Failures and infra errors, grouped by their first cause.
import { addressOf } from '../address.js'
import { el } from '../dom.js'
import { badge, callout, link, plural, soft } from '../parts/basics.js'
import { pager } from '../parts/controls.js'
import { attemptsAddress } from '../parts/figures.js'
import { inRun } from '../parts/run_frame.js'
import { ask } from '../source.js'

/** @type {import('../main.js').View} */
export async function failuresView(params) {
  const [run, { causes, paging }] = await Promise.all([ask('run', { run: params.run }), ask('failures', params)])
  if (!causes.length) return inRun(run, callout('plain', 'No attempt has failed, and none has had an infra error.'))
  const method = soft(plural(paging.total, 'cause'), 'the commonest first', 'an attempt is under its first cause alone')
  return inRun(
    run,
    el(
      'section',
      {},
      method,
      causes.map((cause) => causeCard(cause, run.id)),
    ),
    pager(paging, 'cause'),
  )
}

/** @param {Doc.Failure} cause @param {string} run */
function causeCard({ key, outcome, title, count, where, agents, examples }, run) {
  const filter = { run, cause: key }
  const byAgent = agents.map(([agent, own]) =>
    link(attemptsAddress({ ...filter, agent }, own), `${agent}: ${own.toLocaleString('en')}`),
  )
  const quoted = examples.map(({ number, reason }) =>
    el('li', {}, link(addressOf('attempt', { ...filter, number }), reason || outcome)),
  )
  return el(
    'div',
    { class: 'card cause' },
    el(
      'h3',
      {},
      badge(outcome),
      ' ',
      link(attemptsAddress(filter, count), plural(count, 'attempt')),
      ' ',
      el('code', {}, title),
    ),
    soft(where),
    soft(...byAgent),
    el('ul', {}, quoted),
  )
}
