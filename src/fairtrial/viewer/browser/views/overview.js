// A run's first screen: the suite's answer, the totals, and each evaluation.
import { addressOf } from '../address.js'
import { el } from '../dom.js'
import { heldRun } from '../held.js'
import { badge, callout, link, plural, section, soft, titleText, toneOf } from '../parts/basics.js'
import { pager } from '../parts/controls.js'
import { effectCard } from '../parts/effect.js'
import { attemptsAddress, counts, meter, rateLine, scoreLines } from '../parts/figures.js'
import { inRun } from '../parts/run_frame.js'
import { ask } from '../source.js'

const IN_PROGRESS = heldRun
  ? 'This run was in progress when the file was written.'
  : 'This run is in progress. The page fills in as attempts end, and every figure may still change.'

/** @type {import('../main.js').View} */
export async function overviewView(params) {
  const [run, overview] = await Promise.all([ask('run', { run: params.run }), ask('overview', params)])
  const notes = (/** @type {Doc.Note[]} */ all) => all.map((note) => noteCard(note, run.id))
  const evaluations = overview.evaluations.map((each) => evaluationCard(each, run.id))
  return inRun(
    run,
    callout(toneOf(run.status), run.status === 'running' ? IN_PROGRESS : overview.ending),
    firstAttempt(run),
    section(
      'Did it help?',
      overview.effects.map((each) => scopedCard(each, run.id)),
    ),
    section('Over the suite', notes(overview.overAll)),
    totals(run, overview),
    section('Problems', notes(overview.problems)),
    section('Evaluations', evaluations, pager(overview.paging, 'evaluation')),
    section('Remarks', notes(overview.remarks)),
  )
}

/** The shortest way to a transcript. @param {Doc.RunLine} run */
function firstAttempt(run) {
  const outcome = run.tally?.counts.find((each) => ['fail', 'infra error'].includes(each.outcome))?.outcome
  const noun = outcome === 'fail' ? 'failure' : (outcome ?? 'attempt')
  const href = addressOf('first', { run: run.id, outcome })
  return (
    Boolean(run.tally?.total) && el('a', { class: 'button first', href, 'data-key': 'f' }, `Read the first ${noun}`)
  )
}

/** @param {Doc.ScopedEffect} scoped @param {string} run */
function scopedCard({ scope, title, key, effect }, run) {
  const movers = effect.movers.map((mover) =>
    soft(link(attemptsAddress({ run, effect: key, evaluation: mover.evaluation }), mover.text)),
  )
  const more = [title && soft(title.file), movers.length > 0 && el('div', { class: 'label' }, 'Moved most'), movers]
  return effectCard(effect, title ? titleText(title) : scope, attemptsAddress({ run, effect: key }), more)
}

/** @param {Doc.RunLine} run @param {Doc.Overview} overview */
function totals({ id, tally, cost, time }, { outcomes }) {
  /** @param {string} name @param {import('../dom.js').Child[]} content */
  const tile = (name, ...content) => el('div', { class: 'card tile' }, el('div', { class: 'label' }, name), content)
  const largest = (/** @type {string} */ sort, /** @type {string} */ text) =>
    el('b', {}, link(attemptsAddress({ run: id, adopted: 'no', sort, reverse: 1 }), text))
  const verdicts = outcomes.map(([verdict, count]) => {
    const href = ['skipped', 'todo'].includes(verdict) ? null : attemptsAddress({ run: id, verdict })
    return link(href, badge(`${verdict}: ${count.toLocaleString('en')}`, toneOf(verdict)))
  })
  return el(
    'section',
    { class: 'grid', 'aria-label': 'Totals' },
    tile('Evaluations by verdict', el('div', { class: 'badges' }, verdicts)),
    tally && tile(plural(tally.total, 'attempt'), counts(tally, { run: id }), meter(tally)),
    tile(
      'Cost of this run',
      cost?.total ? largest('cost', cost.total) : el('b', {}, 'none metered'),
      cost?.parts.map((part) => soft(part)),
    ),
    tile('Time', largest('time', time)),
  )
}

/** @param {Doc.Note} note @param {string} run */
function noteCard({ word, text, detail, filter }, run) {
  return el(
    'div',
    { class: 'card note' },
    badge(word),
    ' ',
    link(filter && attemptsAddress({ run, ...filter }), text),
    soft(detail),
  )
}

/** @param {Doc.EvaluationSummary} evaluation @param {string} run */
function evaluationCard({ title, tags, outcome, cells }, run) {
  const filter = { run, evaluation: title.id }
  const name = link(cells.length ? addressOf('cases', filter) : null, titleText(title))
  const head = el('div', {}, el('h3', {}, badge(outcome), ' ', name), soft(title.file, ...tags))
  return el(
    'div',
    { class: 'card evaluation' },
    head,
    el(
      'div',
      { class: 'grid' },
      cells.map((cell) => cellCard(cell, filter)),
    ),
  )
}

/** @param {Doc.CellSummary} cell @param {import('../address.js').Changes} within */
function cellCard({ label, labelText, outcome, tally, scores, gates, adopted, regraded, secondTries }, within) {
  const filter = { ...within, cell: label }
  return el(
    'div',
    { class: `cell ${toneOf(outcome)}` },
    el('div', { class: 'soft' }, badge(outcome), ' ', labelText),
    counts(tally, filter),
    meter(tally),
    rateLine(tally, filter),
    scoreLines(scores, filter, tally.total),
    gates.map((gate) => soft(gate)),
    soft(
      adopted > 0 && link(attemptsAddress({ ...filter, origin: 'adopted' }), `${adopted.toLocaleString('en')} adopted`),
      regraded > 0 &&
        link(attemptsAddress({ ...filter, origin: 'regraded' }), `${regraded.toLocaleString('en')} regraded`),
      secondTries &&
        link(
          attemptsAddress({ run: within.run, second: `${within.evaluation}::${label}` }),
          `${secondTries} on a second try, which no rate counts`,
        ),
    ),
  )
}
