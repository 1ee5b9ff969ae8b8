// A run's attempts, filtered and searched. With `with`, it asks for an attempt to put beside that one.
import { addressOf, changed, wantedIn, without } from '../address.js'
import { el } from '../dom.js'
import { leftOutOf } from '../held.js'
import { badge, callout, link, plural, soft, titleText } from '../parts/basics.js'
import { chips, filterMenu, menu, pager, reverseButton, searchBox, toolbar } from '../parts/controls.js'
import { inRun } from '../parts/run_frame.js'
import { ask } from '../source.js'

/** @type {import('../main.js').View} */
export async function attemptsView(params) {
  const [run, choices, found] = await Promise.all([
    ask('run', { run: params.run }),
    ask('choices', { run: params.run }),
    ask('attempts', without(params, 'with', 'step')),
  ])
  const scores = choices.scores.map((name) => /** @type {[string, string]} */ ([`score:${name}`, `score ${name}`]))
  const rows = found.rows.map((row, position) => {
    const [first, number] = params.with?.split('/') ?? []
    const pair = addressOf('pair', { run: first, number, with: `${run.id}/${row.number}` })
    const href = params.with ? pair : addressOf('attempt', { ...without(params, 'page', 'step'), number: row.number })
    return rowView(row, href, highlighted(found.excerpts[position] ?? '', wantedIn(params)))
  })
  return inRun(
    run,
    toolbar(
      searchBox('Search answers, errors and reasons'),
      filterMenu('Outcome', 'outcome', choices.outcomes),
      filterMenu('Evaluation', 'evaluation', choices.evaluations),
      filterMenu('Agent', 'agent', choices.agents),
      menu('Sort by', 'sort', 'failures first', ['number', 'time', 'cost', ...scores], { reverse: null }),
      reverseButton(),
    ),
    callout(
      'live',
      params.with && [`Choose an attempt to put beside ${params.with}. `, link(changed({ with: null }), 'Cancel')],
    ),
    callout('warn', ...leftOutOf('attempts', params)),
    el('div', { class: 'found', role: 'status' }, soft(plural(found.paging.total, 'attempt')), chips(found.filters)),
    rows.length > 0 && el('ul', { class: 'card list attempts' }, rows),
    pager(found.paging, 'attempt'),
  )
}

/** @param {string} excerpt @param {string} wanted */
function highlighted(excerpt, wanted) {
  const start = excerpt.toLowerCase().indexOf(wanted)
  if (!excerpt || start < 0) return excerpt
  const end = start + wanted.length
  return [excerpt.slice(0, start), el('mark', {}, excerpt.slice(start, end)), excerpt.slice(end)]
}

/** @param {Doc.AttemptRow} row @param {string} href @param {import('../dom.js').Child} excerpt */
function rowView(row, href, excerpt) {
  return el(
    'li',
    { id: `step-${row.number}`, tabindex: -1 },
    el(
      'div',
      {},
      badge(row.outcome),
      ' ',
      link(href, el('b', {}, titleText(row.title, row.case))),
      ' ',
      row.mark && badge(row.mark),
    ),
    soft(row.agent, ...factsOf(row), row.title.file),
    row.reason && el('div', { class: 'reason' }, row.reason),
    excerpt ? el('div', { class: 'quote' }, excerpt) : row.answer && el('div', { class: 'quote' }, row.answer),
  )
}

/** @param {Doc.AttemptRow} row */
export function factsOf(row) {
  return [...Object.entries(row.scores).map(([name, value]) => `${name} ${value}`), row.time, row.cost]
}

/** Any other may yet end, or be run again by a resume. @param {Doc.AttemptRow} row */
export function isSettled(row) {
  return ['pass', 'fail'].includes(row.outcome)
}
