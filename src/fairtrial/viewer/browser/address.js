// Every view has an address, `#/view?name=value`, and the address is all the state that a view has.

/** @typedef {Record<string, string>} Params */
/** @typedef {Record<string, string | number | null | undefined>} Changes */

export function here() {
  const [, view = '', query = ''] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? []
  return { view, params: /** @type {Params} */ (Object.fromEntries(new URLSearchParams(query))) }
}

/** Null leaves a parameter out. @param {Changes} params */
export function queryOf(params) {
  const query = new URLSearchParams()
  for (const [name, value] of Object.entries(params)) if (value != null) query.set(name, String(value))
  return query
}

/** @param {string} view @param {Changes} params */
export function addressOf(view, params = {}) {
  const query = queryOf(params).toString()
  return `#/${view}${query && `?${query}`}`
}

/** This view with other parameters, from its first page. @param {Changes} changes */
export function changed(changes) {
  const { view, params } = here()
  return addressOf(view, { ...params, page: null, step: null, ...changes })
}

/** @param {Params} params @param {string[]} names */
export function without(params, ...names) {
  return Object.fromEntries(Object.entries(params).filter(([name]) => !names.includes(name)))
}

/** The phrase that is searched for. @param {Params} params */
export function wantedIn(params) {
  return folded(params.q ?? '')
    .trim()
    .split(/\s+/)
    .join(' ')
}

/** In one letter case, as listing.py has it. @param {string} text */
export function folded(text) {
  return text.toUpperCase().toLowerCase().replaceAll('\u0307', '').replaceAll('\u03c2', '\u03c3')
}
