// Where an attempt's time went: a lane for each kind of work. Each mark leads to its step.
import { changed } from '../address.js'
import { el, svg } from '../dom.js'
import { clock, isSubAgent } from './step.js'

const MOST_LANES = 12

/** @param {Doc.Step} step */
function laneOf(step) {
  if (isSubAgent(step)) return step.agent
  if (step.kind === 'model') return step.agent === 'main' ? 'model' : step.agent
  const lanes = {
    phase: 'phases',
    user: 'prompts',
    tool: 'tools',
    command: 'commands',
    assertion: 'checks',
    judge: 'checks',
    tests: 'checks',
  }
  return /** @type {string | undefined} */ (Reflect.get(lanes, step.kind))
}

/** An attempt that hung goes on after its last step. @param {Doc.Step[]} steps @param {number} least */
export function timeline(steps, least) {
  const end = steps.reduce((latest, step) => Math.max(latest, (step.at ?? 0) + step.seconds), least)
  const phases = steps.filter((step) => step.kind === 'phase')
  /** @type {Map<string, Element[]>} */
  const lanes = new Map()
  for (const [position, step] of steps.entries()) {
    let lane = laneOf(step)
    if (!lane || step.at === null || !end) continue
    if (!lanes.has(lane) && lanes.size >= MOST_LANES && isSubAgent(step)) lane = 'more sub-agents'
    // A phase lasts until the next.
    const seconds = step.kind === 'phase' ? (phases[phases.indexOf(step) + 1]?.at ?? end) - step.at : step.seconds
    if (!lanes.has(lane)) lanes.set(lane, [])
    lanes.get(lane)?.push(mark(step, position, step.at / end, seconds / end, seconds))
  }
  const rows = [...lanes].map(([name, marks]) => [el('span', { class: 'soft' }, name), svg('svg', {}, marks)])
  const axis = el('div', { class: 'soft ends' }, el('span', {}, '0s'), el('span', {}, clock(end)))
  return lanes.size > 0 && el('div', { class: 'card timeline', role: 'img', 'aria-label': 'Timeline' }, rows, axis)
}

/** @param {Doc.Step} step @param {number} position @param {number} start @param {number} share @param {number} seconds */
function mark(step, position, start, share, seconds) {
  const tone = step.tone === 'plain' && step.kind !== 'phase' ? 'live' : step.tone
  const text = [step.kind, step.title, step.status, `at ${clock(step.at ?? 0)}`, seconds && `for ${clock(seconds)}`]
  const place = { x: `${start * 99}%`, width: `${Math.max(share * 99, 0.9)}%`, height: 14 }
  const name = step.kind === 'phase' && share > 0.1 && svg('text', { x: 4, y: 11 }, step.title)
  const bar = svg('svg', place, svg('rect', { class: tone, width: '100%', height: 14, rx: 2 }), name)
  // The steps themselves follow, so a keyboard need not pass each mark.
  return svg(
    'a',
    { href: changed({ step: position }), tabindex: -1 },
    svg('title', {}, text.filter(Boolean).join(' ')),
    bar,
  )
}
