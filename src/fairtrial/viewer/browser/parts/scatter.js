// Quality against cost: a numbered point for each agent, with both intervals.
import { svg } from '../dom.js'
import { extentOf, scaleOf, tickText } from './scale.js'

/** @typedef {{ number: number, name: string, href: string | null, x: Doc.Estimate, y: Doc.Estimate }} Point */

const [LEFT, RIGHT, TOP, BOTTOM] = [58, 400, 16, 220]

/** @param {Point[]} points @param {{ x: string, y: string, isRate: boolean }} axes */
export function scatter(points, axes) {
  const x = scaleOf(
    extentOf(
      points.map((each) => each.x),
      false,
    ),
    LEFT,
    RIGHT,
  )
  const y = scaleOf(
    extentOf(
      points.map((each) => each.y),
      axes.isRate,
    ),
    BOTTOM,
    TOP,
  )
  const columns = x.ticks.map((tick) => [
    svg('line', { class: 'axis', x1: x.at(tick), x2: x.at(tick), y1: TOP, y2: BOTTOM }),
    svg('text', { x: x.at(tick), y: BOTTOM + 22 }, tickText(tick, false)),
  ])
  const rows = y.ticks.map((tick) => [
    svg('line', { class: 'axis', x1: LEFT, x2: RIGHT, y1: y.at(tick), y2: y.at(tick) }),
    svg('text', { class: 'end', x: LEFT - 11, y: y.at(tick) + 4 }, tickText(tick, axes.isRate)),
  ])
  const placed = points.map((point) => ({ ...point, cx: x.at(point.x.value ?? 0), cy: y.at(point.y.value ?? 0) }))
  const ranges = placed.map(({ x: { interval: across }, y: { interval: up }, cx, cy }) => [
    across && svg('line', { class: 'range thin', x1: x.at(across[0]), x2: x.at(across[1]), y1: cy, y2: cy }),
    up && svg('line', { class: 'range thin', x1: cx, x2: cx, y1: y.at(up[0]), y2: y.at(up[1]) }),
  ])
  const marks = placed.map((point) =>
    svg(
      'a',
      { href: point.href, tabindex: -1 },
      svg('title', {}, `${point.name}: ${point.y.text} at ${point.x.text}`),
      svg('circle', { cx: point.cx, cy: point.cy, r: 9 }),
      svg('text', { class: 'inside', x: point.cx, y: point.cy + 4 }, point.number),
    ),
  )
  const labels = [
    svg('text', { x: (LEFT + RIGHT) / 2, y: BOTTOM + 40 }, axes.x),
    svg('text', { x: -(TOP + BOTTOM) / 2, y: 11, transform: 'rotate(-90)' }, axes.y),
  ]
  const attributes = {
    class: 'plot scatter live',
    viewBox: '0 0 420 266',
    role: 'img',
    'aria-label': `${axes.y} against ${axes.x}`,
  }
  return svg('svg', attributes, columns, rows, labels, ranges, marks)
}
