// Search, menus, sorting and paging. Each only changes the address.
import { changed, here } from '../address.js'
import { el } from '../dom.js'
import { link, plural } from './basics.js'

const TYPING_MS = 200
let typing = 0

/** @param {import('../dom.js').Child[]} controls */
export function toolbar(...controls) {
  return el('div', { class: 'toolbar' }, controls)
}

/** @param {string} label */
export function searchBox(label) {
  /** @param {Event} event */
  function oninput(event) {
    const input = /** @type {HTMLInputElement} */ (event.currentTarget)
    clearTimeout(typing)
    typing = setTimeout(() => {
      if (!input.isConnected) return
      const address = changed({ q: input.value || null })
      // One search is one step of Back, however many keys it took.
      if (here().params.q) location.replace(address)
      else location.assign(address)
    }, TYPING_MS)
  }
  const value = here().params.q
  return el('input', { type: 'search', value, placeholder: label, 'aria-label': label, 'data-key': '/', oninput })
}

/**
 * The first choice leaves the parameter out.
 * @param {string} label @param {string} name @param {string} first @param {(string | [string, string])[]} choices
 * @param {import('../address.js').Changes} also
 */
export function menu(label, name, first, choices, also = {}) {
  const chosen = here().params[name]
  const pairs = choices.map((each) => (typeof each === 'string' ? [each, each] : each))
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen])
  const options = pairs.map(([value, text]) => el('option', { value, selected: value === chosen }, text))
  /** @param {Event} event */
  function onchange(event) {
    location.assign(changed({ ...also, [name]: /** @type {HTMLSelectElement} */ (event.currentTarget).value || null }))
  }
  const select = el('select', { name, onchange }, el('option', { value: '' }, first), options)
  return options.length > 0 && el('label', {}, el('span', {}, label), select)
}

/** A menu that has something to choose between. @param {string} label @param {string} name @param {string[]} values */
export function filterMenu(label, name, values) {
  return menu(label, name, 'all', values.length > 1 ? values : [])
}

/** @param {Doc.Filter[]} filters */
export function chips(filters) {
  const links = filters.map(({ name, label }) =>
    el(
      'a',
      { class: 'chip', href: changed({ [name]: null }), 'aria-label': `Remove the filter ${label}` },
      label,
      ' ×',
    ),
  )
  return el('div', { class: 'chips' }, links)
}

/** A column whose header sorts by it, and then reverses. @param {string} name @param {string} sort */
export function sortable(name, sort) {
  const { params } = here()
  const direction = 'reverse' in params ? 'descending' : 'ascending'
  const sorted = params.sort === sort ? direction : null
  return { name, sorted, header: link(changed({ sort, reverse: sorted === 'ascending' ? 1 : null }), name) }
}

export function reverseButton() {
  const { params } = here()
  const isReversed = 'reverse' in params
  const href = changed({ reverse: isReversed ? null : 1 })
  return params.sort && el('a', { class: 'button', href }, isReversed ? 'Highest first' : 'Lowest first')
}

/** @param {Doc.Paging} paging @param {string} noun */
export function pager({ page, pages, total }, noun) {
  /** @param {number} to @param {string} text @param {string} key */
  function button(to, text, key) {
    return to >= 1 && to <= pages && el('a', { class: 'button', href: changed({ page: to }), 'data-key': key }, text)
  }
  const place = el('span', { class: 'soft' }, `Page ${page} of ${pages.toLocaleString('en')} · ${plural(total, noun)}`)
  const parts = [button(page - 1, 'Previous page', 'k'), place, button(page + 1, 'Next page', 'j')]
  return pages > 1 && el('nav', { class: 'pager', 'aria-label': 'Pages' }, parts)
}
