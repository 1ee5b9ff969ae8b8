// What the model was sent in one call, and what it answered.
import { addressOf, changed } from '../address.js'
import { el } from '../dom.js'
import { heldRun } from '../held.js'
import { callout, heading, link, plural, section, soft, titleText } from '../parts/basics.js'
import { partView } from '../parts/text.js'
import { ask } from '../source.js'

/** @type {import('../main.js').View} */
export async function callView(params) {
  const [page, call] = await Promise.all([
    ask('attempt', { run: params.run, number: params.number }),
    ask('call', params),
  ])
  const owner = { run: page.run, number: page.row.number }
  const position = Number(params.call)
  const calls = page.steps.filter((step) => step.call !== null)
  const step = calls[position]

  /** @param {string} label @param {string} text */
  const card = (label, text) =>
    el('div', { class: 'card' }, partView({ label, style: 'code', text: { text, leftOut: 0, position: 0 } }, owner))
  /** @param {number} to @param {string} text @param {string} key */
  const button = (to, text, key) =>
    calls[to] && el('a', { class: 'button', href: changed({ call: to }), 'data-key': key }, text)

  const parts = call.parts.map((part) => ({
    ...part,
    card: card([part.name, part.about].filter(Boolean).join(' · '), part.text),
  }))
  const tools = parts.filter((part) => part.name.startsWith('tools['))
  const offered = el(
    'details',
    {},
    el('summary', {}, tools.map((part) => part.about || part.name).join(', ')),
    tools.map((part) => part.card),
  )
  const back = addressOf('attempt', { ...owner, step: step && page.steps.indexOf(step) })
  const title = `Model call ${position + 1} of ${calls.length}`
  const whole = !heldRun && link(changed({ whole: 1 }), 'Show the whole request')
  return {
    title,
    isFinal: true,
    content: [
      el(
        'div',
        {},
        heading(title),
        soft(
          titleText(page.row.title, page.row.case),
          step?.title,
          step && `called by ${step.agent}`,
          step?.facts,
          step?.status,
        ),
      ),
      el(
        'nav',
        { class: 'toolbar', 'aria-label': 'Model calls' },
        el('a', { class: 'button', href: back, 'data-key': 'u' }, 'Conversation'),
        button(position - 1, 'Previous call', 'k'),
        button(position + 1, 'Next call', 'j'),
      ),
      callout(
        'plain',
        call.asBefore > 0 && [`Left out: ${plural(call.asBefore, 'part')} that an earlier call had sent too. `, whole],
      ),
      section(
        'Sent',
        parts.filter((part) => !tools.includes(part)).map((part) => part.card),
      ),
      section('Answer', [call.response ? card('', call.response) : callout('warn', 'No answer was recorded.')]),
      section('Tools on offer', tools.length ? [offered] : []),
      section('Settings', call.settings ? [card('', call.settings)] : []),
    ],
  }
}
