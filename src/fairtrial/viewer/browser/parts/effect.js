// Did it help? One effect, with its lift and interval drawn against zero.
import { el, svg } from '../dom.js'
import { badge, link, soft, toneOf } from './basics.js'

/**
 * @param {Doc.Effect} effect @param {import('../dom.js').Child} name @param {string | null} href
 * @param {import('../dom.js').Child} more
 */
export function effectCard(effect, name, href, more) {
  const tone = effect.exception ? 'warn' : toneOf(effect.effect)
  const word = [effect.effect, effect.exception].filter(Boolean).join(', ')
  const text = el(
    'div',
    {},
    el('h3', {}, badge(word, tone), ' ', name, ' ', effect.gate && badge(`gate ${effect.gate}`)),
    el('div', {}, link(href, el('b', {}, effect.liftText)), ' ', el('span', { class: 'soft' }, effect.arms)),
    effect.notes.map((note) => soft(note)),
    more,
  )
  return el('div', { class: 'card effect' }, text, effect.lift !== null && liftPlot(effect, effect.lift, tone))
}

/** @param {Doc.Effect} effect @param {number} lift @param {string} tone */
function liftPlot({ interval, on, liftText }, lift, tone) {
  // A score has its own scale, so its axis ends at a round number past the interval.
  const widest = Math.max(...[lift, ...(interval ?? [])].map(Math.abs)) || 1
  const unit = 10 ** Math.floor(Math.log10(widest))
  const reach = on === 'pass' ? 1 : Math.ceil(widest / unit) * unit
  const x = (/** @type {number} */ value) => 160 + (value / reach) * 135
  const ticks = [-1, -0.5, 0, 0.5, 1].map((tick) => {
    const label = on === 'pass' ? tick * 100 : Number((tick * reach).toPrecision(3))
    const at = x(tick * reach)
    const line = svg('line', { class: tick ? 'axis' : 'zero', x1: at, x2: at, y1: 2, y2: 36 })
    return [line, svg('text', { x: at, y: 50 }, `${tick > 0 ? '+' : ''}${label}`)]
  })
  return svg(
    'svg',
    { viewBox: '0 0 320 54', class: `plot ${tone}`, role: 'img', 'aria-label': liftText },
    ticks,
    interval && svg('line', { class: 'range', x1: x(interval[0]), x2: x(interval[1]), y1: 19, y2: 19 }),
    svg('circle', { cx: x(lift), cy: 19, r: 6 }),
  )
}
