// Every run of the project. With `with`, it asks for a run to compare with that one.
import { addressOf, changed, here } from '../address.js'
import { el } from '../dom.js'
import { heldRun } from '../held.js'
import { badge, callout, heading, link, plural, soft, table } from '../parts/basics.js'
import { pager } from '../parts/controls.js'
import { counts, meter } from '../parts/figures.js'
import { runFacts, runLink } from '../parts/run_frame.js'
import { ask } from '../source.js'

/** @type {import('../main.js').View} */
export async function runsView(params) {
  const { project, paging, runs } = await ask('runs', { page: params.page })
  const columns = ['Run', 'Status', 'Attempts', 'Cost', 'Time', ...(heldRun ? [] : ['Compare'])].map((name) => ({
    name,
  }))
  const rows = runs.map((run) => row(run, params.with).slice(0, columns.length))
  const picking = params.with && [
    `Choose a run to compare with ${params.with}. `,
    link(changed({ with: null }), 'Cancel'),
  ]
  return {
    title: 'Runs',
    content: [
      el(
        'div',
        {},
        heading(`Runs of ${project}`),
        soft(plural(paging.total, 'run'), heldRun && 'this file holds one of them'),
      ),
      callout('live', picking),
      runs.length
        ? table(columns, rows)
        : callout('plain', 'There are no runs yet. Start one with `fairtrial run`, and it will appear here.'),
      pager(paging, 'run'),
    ],
  }
}

/** @param {Doc.RunLine} run @param {string | undefined} picked */
function row(run, picked) {
  return [
    [runLink(run), soft(run.agents), runFacts(run), run.damage && el('div', { class: 'soft bad tinted' }, run.damage)],
    el(
      'div',
      { class: 'badges' },
      badge(run.status),
      run.effects.map((effect) => badge(effect)),
    ),
    run.tally && [counts(run.tally, { run: run.id }), meter(run.tally)],
    run.cost?.total && el('span', { class: 'figure', title: run.cost.parts.join('\n') }, run.cost.total),
    run.time && el('span', { class: 'figure' }, run.time),
    run.status !== 'damaged' && el('span', { class: 'figure' }, compareLink(run.id, picked)),
  ]
}

/** The older of the two is the base. @param {string} run @param {string | undefined} picked */
function compareLink(run, picked) {
  if (!picked) return link(changed({ with: run, page: here().params.page }), 'Compare…')
  const [base, head] = [run, picked].sort()
  return run === picked ? badge('chosen', 'live') : link(addressOf('compare', { base, head }), 'With this one')
}
