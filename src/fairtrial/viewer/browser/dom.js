// Builds elements. Text only ever becomes a text node, so nothing in a run can be markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes */

const HANDLERS = /** @type {const} */ (['onclick', 'onchange', 'oninput'])

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children)
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(element, { [name]: value })
    else if (value === true) element.setAttribute(name, '')
    else if (value !== false && value != null) element.setAttribute(name, String(value))
  }
  append(element, children)
  return element
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each)
  else if (child instanceof Node) parent.append(child)
  else if (child || child === 0) parent.append(String(child))
}

/**
 * Makes the children of `shown` like those of `wanted`. Elements stay where they can, and with them the focus, the
 * typed text and an open menu.
 * @param {Element} shown @param {Element} wanted
 */
export function update(shown, wanted) {
  const before = [...shown.childNodes]
  const after = [...wanted.childNodes]
  for (const extra of before.slice(after.length)) extra.remove()
  for (const [position, next] of after.entries()) {
    const old = before[position]
    if (!old) shown.append(next)
    else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName) updateElement(old, next)
    else if (!old.isEqualNode(next)) old.replaceWith(next)
  }
}

/** @param {Element} shown @param {Element} wanted */
function updateElement(shown, wanted) {
  const value = wanted instanceof HTMLInputElement || wanted instanceof HTMLSelectElement ? wanted.value : ''
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name)
  for (const { name, value } of wanted.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value)
  for (const name of HANDLERS) Reflect.set(shown, name, Reflect.get(wanted, name))
  update(shown, wanted)
  if (shown instanceof HTMLSelectElement && shown.value !== value) shown.value = value
  // What is being typed is newer than the address.
  if (shown instanceof HTMLInputElement && !shown.matches(':focus')) shown.value = value
}
