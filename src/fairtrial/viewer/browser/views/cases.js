// Cases against agents, one by one or grouped by a field.
import { addressOf, without } from '../address.js'
import { el } from '../dom.js'
import { leftOutOf } from '../held.js'
import { badge, callout, link, plural, soft, table, titleText } from '../parts/basics.js'
import { chips, filterMenu, menu, pager, reverseButton, searchBox, sortable, toolbar } from '../parts/controls.js'
import { attemptsAddress, counts, meter, rateLine, scoreLines } from '../parts/figures.js'
import { inRun } from '../parts/run_frame.js'
import { ask } from '../source.js'

/** @typedef {import('../address.js').Params} Params */
/** @typedef {import('../address.js').Changes} Filter */
/** @typedef {{ results: Doc.AgentResult[] }} Row */

const MOST_FIELDS = 3
const MOST_AGENTS = 6

/** @type {import('../main.js').View} */
export async function casesView(params) {
  const [run, choices] = await Promise.all([ask('run', { run: params.run }), ask('choices', { run: params.run })])
  const { by } = params
  // Groups are always of whole evaluations.
  const ofTheList = Object.keys(without(params, 'run', 'evaluation'))
  const menus = [
    filterMenu('Evaluation', 'evaluation', choices.evaluations),
    menu('Group by', 'by', 'nothing', choices.fields, Object.fromEntries(ofTheList.map((name) => [name, null]))),
  ]
  const content = by ? await grouped(run.id, by, params) : await listed(run.id, params, choices)
  const controls = by ? menus : [...menus, searchBox('Search cases'), sortMenu(choices), reverseButton()]
  return inRun(run, toolbar(controls), callout('warn', choices.fieldsNote), content)
}

/** @param {Doc.Choices} choices */
function sortMenu({ fields, scores, agents }) {
  /** @type {[string, string][]} */
  const orders = [['pass', 'pass rate']]
  if (agents.length > 1) orders.push(['spread', 'agreement of the agents'])
  for (const agent of agents.length > 1 ? agents : []) orders.push([`agent:${agent}`, `pass rate of ${agent}`])
  for (const score of scores) orders.push([`score:${score}`, `score ${score}`])
  for (const field of fields) orders.push([`field:${field}`, field])
  return menu('Sort by', 'sort', 'their order', orders, { reverse: null })
}

/** @param {string} run @param {Params} params @param {Doc.Choices} choices */
async function listed(run, params, choices) {
  const { rows, paging, filters } = await ask('cases', without(params, 'by'))
  const sortedBy = params.sort?.replace(/^field:/, '')
  const present = choices.fields.filter((field) => rows.some((row) => row.fields[field]))
  const own = present.filter((field) => !/^evaluation('s |$)/.test(field)).slice(0, MOST_FIELDS)
  const fields = present.filter((field) => own.includes(field) || field === sortedBy)
  const agents = columnsOf(rows)
  const columns = [
    { name: 'Case' },
    ...fields.map((field) => sortable(field, `field:${field}`)),
    ...(agents?.map((agent) => sortable(agent, `agent:${agent}`)) ?? [{ name: 'Agents' }]),
  ]
  const lines = rows.map((row) => {
    const filter = { run, evaluation: row.title.id, case: row.key }
    const name = link(attemptsAddress(filter), row.name || titleText(row.title))
    const values = fields.map((field) => row.fields[field] && el('span', { class: 'value' }, row.fields[field]))
    return [
      [name, soft(row.name && titleText(row.title), row.title.file)],
      ...values,
      ...resultCells(row, agents, filter, false),
    ]
  })
  return [
    callout('warn', ...leftOutOf('cases', params)),
    el('div', { class: 'found' }, soft(plural(paging.total, 'case')), chips(filters)),
    rows.length > 0 && table(columns, lines),
    pager(paging, 'case'),
  ]
}

/** @param {string} run @param {string} by @param {Params} params */
async function grouped(run, by, { evaluation, page }) {
  const { groups, paging } = await ask('groups', { run, by, evaluation, page })
  const agents = columnsOf(groups)
  const lines = groups.map((group) => {
    const filter = { run, evaluation, rivals: group.scope ? group.rivals : null, [`field:${by}`]: group.value }
    return [
      [group.name, soft(link(addressOf('cases', filter), plural(group.cases, 'case')), group.scope)],
      ...resultCells(group, agents, filter, true),
    ]
  })
  return [
    table(
      [by, ...(agents ?? ['Agents'])].map((name) => ({ name })),
      lines,
    ),
    pager(paging, 'group'),
  ]
}

/** None where columns would be too many or mostly empty. Then each result names its agent. @param {Row[]} rows */
function columnsOf(rows) {
  const agents = [...new Set(rows.flatMap((row) => row.results.map((result) => result.agent)))]
  const widest = Math.max(0, ...rows.map((row) => row.results.length))
  return agents.length <= Math.min(MOST_AGENTS, widest + 2) ? agents : null
}

/** @param {Row} row @param {string[] | null} agents @param {Filter} filter @param {boolean} withRate */
function resultCells({ results }, agents, filter, withRate) {
  /** @param {Doc.AgentResult} result */
  function view({ agent, tally, scores }) {
    const own = { ...filter, agent }
    const only = tally.total === 1 && tally.counts.find((each) => each.count)
    const figures = only ? link(attemptsAddress(own, 1), badge(only.outcome)) : [counts(tally, own), meter(tally)]
    const plain = Object.fromEntries(Object.entries(scores).map(([name, score]) => [name, { ...score, note: '' }]))
    return el(
      'div',
      { class: 'result' },
      !agents && soft(agent),
      figures,
      withRate && rateLine(tally, own),
      scoreLines(withRate ? scores : plain, own, tally.total),
    )
  }
  if (!agents) return [el('div', { class: 'grid' }, results.map(view))]
  return agents.map((agent) => results.filter((result) => result.agent === agent).map(view))
}
