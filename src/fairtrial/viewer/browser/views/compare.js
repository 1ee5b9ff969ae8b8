// Two runs: the effect, what changed in their inputs, and the cases that flipped.
import { addressOf } from '../address.js'
import { el } from '../dom.js'
import { badge, callout, heading, link, plural, section, soft, table, titleText } from '../parts/basics.js'
import { pager } from '../parts/controls.js'
import { effectCard } from '../parts/effect.js'
import { attemptsAddress, counts } from '../parts/figures.js'
import { runFacts, runLink } from '../parts/run_frame.js'
import { ask } from '../source.js'

/** @type {import('../main.js').View} */
export async function compareView(params) {
  const compared = await ask('comparison', params)
  const { base, head, overall, paging } = compared
  const swap = link(addressOf('compare', { base: head.id, head: base.id }), 'Swap the two')
  const cells = compared.cells.map((cell) => cellCard(cell, base.id, head.id))
  const scope = `Over all that both ran${compared.leavesOutControls ? ', apart from the controls, which are below' : ''}`
  const isLive = [base, head].some((run) => run.status === 'running')
  return {
    title: `${compared.headline} · two runs`,
    content: [
      el('div', {}, heading(badge(compared.headline), ' The head against the base'), soft(swap)),
      el('div', { class: 'grid wide' }, side('Base', base, head.id), side('Head', head, base.id)),
      callout('live', isLive && 'One of these runs is in progress, so every figure may still change.'),
      compared.notes.map((note) => callout('warn', note)),
      overall && effectCard(overall, scope, null, null),
      section('What changed in the inputs', [inputs(compared.inputs)]),
      paging && section('Cases that flipped', flips(compared), pager(paging, 'flip')),
      section(
        'Each cell',
        cells,
        compared.moreCells > 0 && soft(`And ${plural(compared.moreCells, 'cell')} that moved less.`),
      ),
    ],
  }
}

/** @param {string} role @param {Doc.RunLine} run @param {string} other */
function side(role, run, other) {
  const title = el('h3', {}, `${role}: `, runLink(run), ' ', badge(run.status))
  const facts = soft(run.agents, run.cost?.total, run.time, link(addressOf('runs', { with: other }), 'Choose another'))
  return el(
    'div',
    { class: 'card' },
    title,
    runFacts(run),
    run.tally && counts(run.tally, { run: run.id }),
    facts,
    callout('bad', run.damage),
  )
}

/** @param {Doc.ChangedInput[]} changes */
function inputs(changes) {
  if (!changes.length) return callout('plain', 'Nothing that the two runs recorded differs.')
  return el(
    'ul',
    { class: 'card list' },
    changes.map((each) => el('li', {}, el('b', {}, each.what), soft(each.detail))),
  )
}

/** @param {Doc.Compared} compared */
function flips({ base, head, broke, fixed, flips }) {
  if (!flips.length) return [callout('plain', 'No case flipped.')]
  const rows = flips.map((flip) => [
    [badge(flip.direction), ' ', titleText(flip.title, flip.case), soft(flip.title.file)],
    flip.cell,
    flip.change,
    link(addressOf('pair', { run: base.id, number: flip.base, with: `${head.id}/${flip.head}` }), 'Side by side'),
  ])
  const meaning =
    'a case flips when it passed every counted attempt in one run and not in the other, which can be chance'
  const columns = ['Case', 'Agent', 'Base → head', 'Attempts'].map((name) => ({ name }))
  return [
    soft(`${broke.toLocaleString('en')} broke`, `${fixed.toLocaleString('en')} fixed`, meaning),
    table(columns, rows),
  ]
}

/** @param {Doc.ComparedCell} cell @param {string} base @param {string} head */
function cellCard({ title, effect, ...labels }, base, head) {
  const before = attemptsAddress({ run: base, evaluation: title.id, cell: labels.base })
  const after = attemptsAddress({ run: head, evaluation: title.id, cell: labels.head })
  return effectCard(
    effect,
    titleText(title),
    after,
    soft(title.file, link(before, 'its whole cell in the base'), link(after, 'in the head')),
  )
}
