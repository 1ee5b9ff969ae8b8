// Agents by pass rate, score, cost and time, and their quality against what it cost.
import { el } from '../dom.js'
import { callout, link, soft, table } from '../parts/basics.js'
import { filterMenu, menu, pager, reverseButton, sortable, toolbar } from '../parts/controls.js'
import { attemptsAddress, counts, estimateLine } from '../parts/figures.js'
import { inRun } from '../parts/run_frame.js'
import { scatter } from '../parts/scatter.js'
import { ask } from '../source.js'

/** @typedef {import('../address.js').Params} Params */

const NONE = { value: null, interval: null, text: 'none', note: '' }
const NAMES = new Map(
  Object.entries({ pass: 'Pass rate', cost: 'Mean cost', time: 'Mean time', tokens: 'Mean tokens' }),
)
const AXES = new Map(Object.entries({ cost: 'dollars', time: 'seconds', tokens: 'tokens' }))

/** @type {import('../main.js').View} */
export async function agentsView(params) {
  const { evaluation, page } = params
  const [run, choices, { rivals, paging }] = await Promise.all([
    ask('run', { run: params.run }),
    ask('choices', { run: params.run }),
    ask('agents', { run: params.run, evaluation, page }),
  ])
  const named = (/** @type {string} */ measure) =>
    /** @type {[string, string]} */ ([measure, nameOf(measure).toLowerCase()])
  const scores = choices.scores.map((name) => `score:${name}`)
  const controls = toolbar(
    filterMenu('Evaluation', 'evaluation', choices.evaluations),
    menu('Plot', 'y', 'pass rate', scores.map(named)),
    menu('Against', 'x', 'cost, or else time', [...AXES.keys()].map(named)),
    menu('Sort by', 'sort', 'their order', [...NAMES.keys(), ...scores].map(named), { reverse: null }),
    reverseButton(),
  )
  const method =
    'Each mean is for one counted attempt: a pass or a fail. Infra errors are left out, and so are the time and the cost of checks and judges.'
  const content = rivals.map((each) => rivalsView(each, run.id, params))
  return inRun(
    run,
    controls,
    soft(method),
    rivals.length ? content : callout('plain', 'No agent ran.'),
    pager(paging, 'table'),
  )
}

/** @param {string} measure */
function nameOf(measure) {
  return NAMES.get(measure) ?? `Mean ${measure.replace(/^score:/, '')}`
}

/** @param {Doc.AgentRow} row @param {string} measure @returns {Doc.Estimate} */
function estimateOf(row, measure) {
  const scores = Object.entries(row.scores).map(([name, score]) => [`score:${name}`, score])
  return (
    { pass: row.tally.rate, cost: row.cost, time: row.time, tokens: row.tokens, ...Object.fromEntries(scores) }[
      measure
    ] ?? NONE
  )
}

/** @param {Doc.AgentRow[]} rows @param {Params} params */
function sorted(rows, params) {
  const value = (/** @type {Doc.AgentRow} */ row) => estimateOf(row, params.sort ?? '').value
  const sign = 'reverse' in params ? -1 : 1
  const ranked = rows.filter((row) => value(row) !== null).sort((a, b) => sign * ((value(a) ?? 0) - (value(b) ?? 0)))
  return [...ranked, ...rows.filter((row) => value(row) === null)]
}

/** @param {Doc.Rivals} rivals @param {string} run @param {Params} params */
function rivalsView(rivals, run, params) {
  const rows = sorted(rivals.rows, params)
  const filterOf = (/** @type {Doc.AgentRow} */ row) => ({
    run,
    rivals: rivals.key,
    evaluation: params.evaluation,
    agent: row.agent,
  })
  const scores = new Set(rows.flatMap((row) => Object.keys(row.scores).map((name) => `score:${name}`)))
  const measures = ['pass', ...scores, 'cost', 'time', ...(rows.some((row) => row.tokens.value) ? ['tokens'] : [])]
  const lines = rows.map((row, position) => {
    const filter = filterOf(row)
    const name = [
      el('span', { class: 'number' }, position + 1),
      ' ',
      link(attemptsAddress(filter), row.name),
      counts(row.tally, filter),
      row.caveat && el('div', { class: 'soft warn tinted' }, row.caveat),
    ]
    const cells = measures.map((measure) => {
      const sort = ['pass', 'tokens'].includes(measure) ? null : measure
      return estimateLine('', estimateOf(row, measure), attemptsAddress({ ...filter, sort }))
    })
    return [name, ...cells]
  })
  const columns = [{ name: 'Agent' }, ...measures.map((measure) => sortable(nameOf(measure), measure))]
  const plot = rows.length > 1 && plotOf(rows, params, (row) => attemptsAddress(filterOf(row)))
  const isUneven = rows.some((row) => row.caveat)
  const warning = callout('warn', isUneven && 'These figures rest on different cases, so they do not rank the agents.')
  return el('section', { class: 'rivals' }, el('h2', {}, rivals.scope), warning, table(columns, lines), plot)
}

/** @param {Doc.AgentRow[]} rows @param {Params} params @param {(row: Doc.AgentRow) => string | null} hrefOf */
function plotOf(rows, params, hrefOf) {
  const across = params.x ?? (rows.some((row) => row.cost.value) ? 'cost' : 'time')
  const up = params.y ?? 'pass'
  const all = rows.map((row, position) => ({
    number: position + 1,
    name: row.name,
    caveat: row.caveat,
    href: hrefOf(row),
    x: estimateOf(row, across),
    y: estimateOf(row, up),
  }))
  const points = all.filter((point) => point.x.value !== null && point.y.value !== null)
  const legend = all.map((point) => {
    const figures = `${point.y.text} at ${point.x.text}${points.includes(point) ? '' : ', so it is not plotted'}`
    return el('div', {}, el('span', { class: 'number' }, point.number), ' ', point.name, soft(figures, point.caveat))
  })
  const axes = {
    x: `${nameOf(across)} of a counted attempt, in ${AXES.get(across)}`,
    y: nameOf(up),
    isRate: up === 'pass',
  }
  return el(
    'figure',
    { class: 'card' },
    scatter(points, axes),
    el('figcaption', {}, legend, soft('The lines are 95% intervals.')),
  )
}
