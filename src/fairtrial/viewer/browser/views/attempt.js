// One attempt: why it ended as it did, and its conversation, beside its case.
import { addressOf, changed, without } from '../address.js'
import { el } from '../dom.js'
import { LeftOut } from '../held.js'
import { badge, callout, heading, link, section, soft, titleText } from '../parts/basics.js'
import { runLink } from '../parts/run_frame.js'
import { stepView } from '../parts/step.js'
import { partView } from '../parts/text.js'
import { timeline } from '../parts/timeline.js'
import { ask, canOpen } from '../source.js'
import { factsOf, isSettled } from './attempts.js'

/** @typedef {import('../address.js').Params} Params */

/** Goes on to the first attempt that the filters leave. @type {import('../main.js').View} */
export async function firstAttemptView(params) {
  const { after } = await ask('neighbours', params)
  return {
    redirect: after === null ? addressOf('attempts', params) : addressOf('attempt', { ...params, number: after }),
  }
}

/** The filters in its address are those of the list that it is read in. @type {import('../main.js').View} */
export async function attemptView(params) {
  const filters = without(params, 'number', 'step')
  const [run, neighbours, page] = await Promise.all([
    ask('run', { run: params.run }),
    ask('neighbours', { ...filters, around: params.number }),
    ask('attempt', { run: params.run, number: params.number }).catch((error) => briefPage(error, params)),
  ])
  const { row } = page
  const owner = { run: page.run, number: row.number }
  const parts = (/** @type {Doc.Part[]} */ all) =>
    all.length
      ? [
          el(
            'div',
            { class: 'card' },
            all.map((part) => partView(part, owner)),
          ),
        ]
      : []
  const views = (/** @type {Doc.Step[]} */ all) => all.map((step) => stepView(step, owner))
  const steps = page.steps.map((step, position) => stepView(step, owner, `step-${position}`))
  const story = [
    section(reasonsTitle(row.outcome), views(page.reasons)),
    section("The judge's reasons", views(page.verdicts)),
    section('Conversation', steps.length ? [timeline(page.steps, page.seconds), steps] : []),
    section('Files', parts(page.files)),
  ]
  const aside = [
    section('Case', parts(page.case)),
    section('Recorded', parts(page.recorded)),
    section('Commands', page.commands.map(commandView)),
    section('Side by side with', [others(page)]),
  ]
  const name = titleText(row.title, row.case)
  return {
    title: `${row.outcome} · ${name}`,
    isFinal: isSettled(row),
    content: [
      el(
        'div',
        {},
        heading(badge(row.outcome), ' ', name, ' ', row.mark && badge(row.mark, 'warn')),
        soft(page.cell, ...factsOf(row), page.place),
        soft(...page.cost.parts),
      ),
      el(
        'nav',
        { class: 'toolbar', 'aria-label': 'Attempts' },
        stepper(neighbours, filters, row.number),
        soft(['in the run ', runLink(run)], `${page.run}/${row.number}`),
      ),
      page.origins.map(originView),
      page.missing.map((text) => callout('warn', text)),
      el('div', { class: 'attempt' }, el('div', { class: 'stack' }, story), el('aside', { class: 'stack' }, aside)),
    ],
  }
}

/** @param {string} outcome */
function reasonsTitle(outcome) {
  if (outcome.startsWith('pass')) return 'Problems'
  return outcome.startsWith('fail') ? 'Why it did not pass' : 'Why it has no verdict'
}

/** A file has only the row of some attempts. @param {unknown} error @param {Params} params @returns {Promise<Doc.AttemptPage>} */
async function briefPage(error, params) {
  if (!(error instanceof LeftOut)) throw error
  const [row] = (await ask('attempts', { run: params.run, number: params.number })).rows
  if (!row) throw error
  const texts = Object.entries({ reason: row.reason, 'start of the answer': row.answer }).filter(([, text]) => text)
  return {
    run: params.run ?? '',
    row,
    cell: row.agent,
    place: row.title.file,
    hasDiffs: false,
    seconds: 0,
    cost: { total: row.cost, parts: [] },
    missing: [`This is the attempt in brief, without its conversation. ${error.message}`],
    recorded: texts.map(([label, text]) => ({ label, style: 'prose', text: { text, leftOut: 0, position: 0 } })),
    ...{ origins: [], reasons: [], verdicts: [], steps: [], case: [], files: [], commands: [], others: [] },
  }
}

/** @param {Doc.Neighbours} neighbours @param {Params} filters @param {number} own */
function stepper({ place, page, total, before, after }, filters, own) {
  /** @param {number | null} number @param {string} text @param {string} key */
  function button(number, text, key) {
    const href = changed({ number })
    return (
      place !== null &&
      number !== null &&
      el('a', { class: 'button', href, 'data-key': key, title: `Key: ${key}` }, text)
    )
  }
  const text = place ? `List: ${place.toLocaleString('en')} of ${total.toLocaleString('en')}` : 'List'
  const list = el(
    'a',
    {
      class: 'button',
      href: addressOf('attempts', { ...filters, page: page > 1 ? page : null, step: own }),
      'data-key': 'u',
      title: 'Key: u',
    },
    text,
  )
  return [list, button(before, 'Previous', 'k'), button(after, 'Next', 'j')]
}

/** @param {Doc.Origin} origin */
function originView({ text, run, number }) {
  return callout(
    'live',
    `${text} `,
    link(canOpen(run) ? addressOf('attempt', { run, number }) : null, `${run}/${number}`),
    '.',
  )
}

/** @param {Doc.AttemptPage} page */
function others({ run, row, others }) {
  const items = others.map((other, position) => {
    const href = addressOf('pair', { run, number: row.number, with: `${run}/${other.number}` })
    return el('li', {}, badge(other.outcome), ' ', el('a', { href, 'data-key': position === 0 && 's' }, other.name))
  })
  const any = link(addressOf('attempts', { run, with: `${run}/${row.number}` }), 'Any attempt…')
  return el('ul', { class: 'card others' }, items, el('li', {}, any))
}

/** @param {Doc.Command} command */
function commandView({ purpose, line }) {
  /** @param {Event} event */
  async function onclick(event) {
    const button = /** @type {HTMLElement} */ (event.currentTarget)
    // Where the page may not write to the clipboard, the reader can still copy the selection.
    getSelection()?.selectAllChildren(button.nextElementSibling ?? button)
    await navigator.clipboard.writeText(line)
    button.textContent = 'Copied'
  }
  const button = el('button', { type: 'button', 'aria-label': `Copy: ${purpose}`, onclick }, 'Copy')
  return el('div', { class: 'card command' }, el('div', { class: 'label' }, purpose), button, el('pre', {}, line))
}
