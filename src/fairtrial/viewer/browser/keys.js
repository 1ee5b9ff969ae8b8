// A key presses whatever in the view has it as its `data-key`.

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches('input, select')
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return
  const target = [...document.querySelectorAll('main [data-key]')].find(
    (each) => each.getAttribute('data-key') === event.key,
  )
  if (!(target instanceof HTMLElement)) return
  event.preventDefault()
  if (target instanceof HTMLInputElement) target.select()
  else target.click()
}
