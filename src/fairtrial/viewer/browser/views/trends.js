// One line for each cell, across runs. A run that lacks the cell leaves a gap.
import { changed } from '../address.js'
import { el, svg } from '../dom.js'
import { heldRun } from '../held.js'
import { badge, callout, heading, link, section, soft, titleText } from '../parts/basics.js'
import { menu, pager, searchBox, toolbar } from '../parts/controls.js'
import { attemptsAddress } from '../parts/figures.js'
import { runFacts, runLink, whenOf } from '../parts/run_frame.js'
import { extentOf, scaleOf, tickText } from '../parts/scale.js'
import { ask } from '../source.js'

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 356, 8, 104]

/** @type {import('../main.js').View} */
export async function trendsView(params) {
  const { runs, older, measures, paging, series } = await ask('trends', params)
  const cards = series.map((each) =>
    el(
      'div',
      { class: 'card series' },
      el('h3', {}, titleText(each.title)),
      soft(each.cellText, each.title.file),
      plot(each, runs, !params.on),
      latest(each, runs),
    ),
  )
  const names = runs.map((run) => el('li', {}, runLink(run), ' ', badge(run.status), runFacts(run)))
  const explanation =
    'Each point is one run, with its 95% interval. A hollow point is from a run that took only part of the cell, or in which no agent worked on it again.'
  return {
    title: 'Trends',
    content: [
      el('div', {}, heading('Trends'), soft(explanation)),
      toolbar(
        !heldRun && searchBox('Search evaluations and cells'),
        menu('Measure', 'on', 'pass rate', measures.slice(1)),
        !heldRun && older && el('a', { class: 'button', href: changed({ until: older }) }, 'Older runs'),
        params.until && el('a', { class: 'button', href: changed({ until: null }) }, 'Newest runs'),
      ),
      cards.length ? el('div', { class: 'grid wide' }, cards) : callout('plain', 'No cell matches.'),
      pager(paging, 'cell'),
      section('The runs, by their number on the axis', names.length ? [el('ol', { class: 'card legend' }, names)] : []),
    ],
  }
}

/** @param {Doc.Series} series @param {Doc.RunLine | undefined} run */
function addressIn(series, run) {
  return attemptsAddress({ run: run?.id, evaluation: series.title.id, cell: series.cell })
}

/** @param {Doc.Series} series @param {Doc.RunLine[]} runs */
function latest(series, runs) {
  const position = series.points.findLastIndex(Boolean)
  const point = series.points[position]
  if (!point) return soft('None of these runs has a verdict on it.')
  return soft(link(addressIn(series, runs[position]), `${point.estimate.text} in run ${position + 1}`), point.counts)
}

/** @param {Doc.Series} series @param {Doc.RunLine[]} runs @param {boolean} isRate */
function plot(series, runs, isRate) {
  const estimates = series.points.flatMap((point) => (point ? [point.estimate] : []))
  const y = scaleOf(extentOf(estimates, isRate), BOTTOM, TOP)
  const x = (/** @type {number} */ position) => LEFT + ((position + 0.5) * (RIGHT - LEFT)) / runs.length
  const grid = y.ticks.map((tick) => [
    svg('line', { class: 'axis', x1: LEFT, x2: RIGHT, y1: y.at(tick), y2: y.at(tick) }),
    svg('text', { class: 'end', x: LEFT - 4, y: y.at(tick) + 4 }, tickText(tick, isRate)),
  ])
  const marks = runs.map((run, position) => {
    const [point, next] = series.points.slice(position)
    const cx = x(position)
    const number = svg('text', { x: cx, y: BOTTOM + 18 }, position + 1)
    if (!point) return number
    const { value, interval, text } = point.estimate
    const cy = y.at(value ?? 0)
    const name = [run.name, whenOf(run), run.origin, run.selection, `${text}, ${point.counts}`]
      .filter(Boolean)
      .join(' · ')
    const circle = svg('circle', { class: (point.isPartial || point.isRepeated) && 'hollow', cx, cy, r: 4.5 })
    // A part of a cell says nothing of where the whole is going.
    const isJoined = next && !next.isPartial && !point.isPartial
    return [
      number,
      interval && svg('line', { class: 'range thin', x1: cx, x2: cx, y1: y.at(interval[0]), y2: y.at(interval[1]) }),
      isJoined &&
        svg('line', { class: 'trend', x1: cx, y1: cy, x2: x(position + 1), y2: y.at(next.estimate.value ?? 0) }),
      svg('a', { href: addressIn(series, run), tabindex: -1 }, svg('title', {}, name), circle),
    ]
  })
  const label = series.points
    .map((point, position) => `run ${position + 1}: ${point?.estimate.text ?? 'none'}`)
    .join(', ')
  return svg('svg', { class: 'plot live', viewBox: '0 0 360 128', role: 'img', 'aria-label': label }, grid, marks)
}
