// A text of an attempt: prose, code or a diff. A long one is fetched whole when its reader asks.
import { el } from '../dom.js'
import { heldRun } from '../held.js'
import { ask } from '../source.js'
import { plural, soft } from './basics.js'

/** @typedef {{ run: string, number: number }} Owner */

const FOLDED_LINES = 14
const FOLDED_CHARACTERS = 1500

/** @param {Doc.Part} part @param {Owner} owner */
export function partView({ label, style, text }, owner) {
  const lines = text.text.trimEnd().split('\n')
  const most = style === 'diff' ? 4 : 1
  const isLong = text.leftOut > 0 || lines.length > most * FOLDED_LINES || text.text.length > most * FOLDED_CHARACTERS
  const folded = el('div', { class: isLong ? `folded ${style}` : style }, textView(text.text, style))

  /** @param {Event} event */
  async function onclick(event) {
    const button = /** @type {HTMLElement} */ (event.currentTarget)
    // The button may have been drawn earlier than this function was made.
    const body = /** @type {Element} */ (button.previousElementSibling)
    const isFolded = body.classList.toggle('folded')
    button.textContent = isFolded ? 'Show all' : 'Show less'
    button.ariaExpanded = String(!isFolded)
    if (isFolded) button.scrollIntoView({ block: 'nearest' })
    else if (text.leftOut && !heldRun) {
      const whole = await ask('text', { ...owner, text: text.position }).catch((error) => ({
        text: `${text.text}\n\n${error.message}`,
      }))
      body.replaceChildren(textView(whole.text, style))
    }
  }

  const lacks = heldRun && text.leftOut > 0 && soft(`This file lacks its last ${plural(text.leftOut, 'character')}.`)
  const button =
    isLong && el('button', { type: 'button', class: 'unfold', 'aria-expanded': 'false', onclick }, 'Show all')
  return el('div', { class: 'part' }, label && el('div', { class: 'label' }, label), folded, button, lacks)
}

/** @param {string} text @param {Doc.Part['style']} style */
function textView(text, style) {
  return el('pre', {}, style === 'diff' ? diffLines(text) : text.trimEnd())
}

/** Of one file. A header comes only before the first hunk, since a removed line may start with `--`. @param {string} patch */
function diffLines(patch) {
  const lines = patch.replace(/\n$/, '').split('\n')
  const firstHunk = lines.findIndex((line) => line.startsWith('@@'))
  return lines.map((line, position) => {
    let kind = { '+': 'added', '-': 'removed', '@': 'header', '\\': 'header' }[line.charAt(0)]
    if (firstHunk < 0 || position < firstHunk) kind = 'header'
    return el('span', { class: kind }, `${line}\n`)
  })
}
