// Draws the view that the address names, and draws it again when its run changes.
import { addressOf, here, without } from './address.js'
import { el, update } from './dom.js'
import { heldRun } from './held.js'
import { onKey } from './keys.js'
import { ask } from './source.js'
import { startTheme } from './theme.js'
import { agentsView } from './views/agents.js'
import { attemptView, firstAttemptView } from './views/attempt.js'
import { attemptsView } from './views/attempts.js'
import { callView } from './views/call.js'
import { casesView } from './views/cases.js'
import { compareView } from './views/compare.js'
import { failuresView } from './views/failures.js'
import { overviewView } from './views/overview.js'
import { pairView } from './views/pair.js'
import { runsView } from './views/runs.js'
import { trendsView } from './views/trends.js'

/**
 * A view that is final is not drawn again when its run changes.
 * @typedef {{ title: string, content: import('./dom.js').Child, isFinal?: boolean } | { redirect: string }} Drawn
 * @typedef {(params: import('./address.js').Params) => Promise<Drawn>} View
 */

/** @type {Map<string, View>} */
const VIEWS = new Map(
  Object.entries({
    runs: runsView,
    trends: trendsView,
    compare: compareView,
    run: overviewView,
    cases: casesView,
    agents: agentsView,
    failures: failuresView,
    attempts: attemptsView,
    first: firstAttemptView,
    attempt: attemptView,
    call: callView,
    pair: pairView,
  }),
)
const POLL_MS = 1000
const main = /** @type {HTMLElement} */ (document.querySelector('main'))
const notice = /** @type {HTMLElement} */ (document.getElementById('notice'))

/** What is on the screen: the thing that it is of, its address without the step, its page, and how it was drawn. */
let shown = { subject: '', address: '', page: '', markup: '' }
/** Only the newest drawing may change the screen. */
let drawings = 0

/** @param {boolean} isRefresh */
async function draw(isRefresh) {
  const { view, params } = here()
  const address = addressOf(view, without(params, 'step'))
  if (!isRefresh && address === shown.address && !main.ariaBusy) return goToPlace(params.step)
  const drawing = ++drawings
  const began = performance.now()
  if (!isRefresh) main.ariaBusy = 'true'
  const runs = runsShownBy(view, params)
  // It comes first, so that a change during the drawing is not missed.
  const pulse = await pulseOf(runs)
  const drawn = await drawnView(view, params)
  if (drawing !== drawings) return
  if ('redirect' in drawn) return location.replace(drawn.redirect)

  const before = shown
  const subject = [view, runs, params.number, params.call, params.whole, params.with].join()
  const content = el('div', {}, drawn.content)
  shown = { subject, address, page: params.page ?? '1', markup: content.innerHTML }
  if (subject !== before.subject) main.replaceChildren(...content.childNodes)
  // Otherwise a text that the reader has unfolded would fold again with each attempt that ends.
  else if (shown.markup !== before.markup) updateUnderTheFocus(content)
  notice.textContent = ''
  main.ariaBusy = null
  document.title = `${drawn.title} · fairtrial`
  if (subject !== before.subject || shown.page !== before.page) goToPlace(params.step)
  // A large run takes long to read, and must not be slowed by being watched.
  if (!heldRun && !drawn.isFinal) watch(drawing, runs, pulse, Math.max(POLL_MS, 3 * (performance.now() - began)))
}

/** @param {string} view @param {import('./address.js').Params} params @returns {Promise<Drawn>} */
async function drawnView(view, params) {
  if (!view) return { redirect: heldRun ? addressOf('run', { run: heldRun }) : addressOf('runs') }
  try {
    const make = VIEWS.get(view)
    if (!make) throw new Error('There is no view at this address.')
    return await make(params)
  } catch (error) {
    const message = el('p', { class: 'callout warn' }, error instanceof Error ? error.message : String(error))
    return { title: 'Cannot be shown', content: [el('h1', { tabindex: -1 }, 'This cannot be shown'), message] }
  }
}

/** Rows move as a live run goes on, and the focus must go with its link. @param {Element} content */
function updateUnderTheFocus(content) {
  const href = document.activeElement?.closest('li, tr, .card') && document.activeElement.getAttribute('href')
  update(main, content)
  if (href && document.activeElement?.getAttribute('href') !== href) linkTo(href)?.focus({ preventScroll: true })
}

/** @param {string | undefined} href */
function linkTo(href) {
  return [...main.querySelectorAll('a')].find((link) => link.getAttribute('href') === href)
}

/** Empty for a view of all runs. @param {string} view @param {import('./address.js').Params} params */
function runsShownBy(view, params) {
  const other = view === 'pair' && params.with?.split('/')[0]
  return [params.run, params.base, params.head, other].filter(Boolean).join(' ')
}

/** Empty when the server does not answer. @param {string} runs */
async function pulseOf(runs) {
  return heldRun ? '' : await ask('pulse', { runs }).catch(() => '')
}

/** @param {number} drawing @param {string} runs @param {string} pulse @param {number} delay */
function watch(drawing, runs, pulse, delay) {
  setTimeout(async () => {
    const now = document.hidden || drawing !== drawings ? pulse : await pulseOf(runs)
    if (drawing !== drawings) return
    notice.textContent = pulse && !now ? 'The viewer has stopped, or the run is gone. This page no longer changes.' : ''
    if (now && now !== pulse) draw(true)
    else watch(drawing, runs, pulse, POLL_MS)
  }, delay)
}

/** To where the reader was, or to the step that the address names, or to the top. @param {string | undefined} step */
function goToPlace(step) {
  const target = step === undefined ? null : document.getElementById(`step-${step}`)
  for (const each of main.querySelectorAll('.current')) each.classList.remove('current')
  target?.classList.add('current')
  const focused = linkTo(history.state?.link) ?? target ?? main.querySelector('h1')
  focused?.focus({ preventScroll: true })
  if (history.state) scrollTo(0, history.state.scroll)
  else if (target) target.scrollIntoView()
  else scrollTo(0, 0)
}

/** For Back and for a reload. @param {Event} event */
function rememberPlace(event) {
  const link = event.target instanceof Element ? event.target.closest('a') : null
  const { view, params } = here()
  // A scroll may end after the address has moved on.
  if (main.ariaBusy || addressOf(view, without(params, 'step')) !== shown.address) return
  history.replaceState({ scroll: scrollY, link: link?.getAttribute('href') ?? history.state?.link }, '')
}

history.scrollRestoration = 'manual'
startTheme(/** @type {HTMLElement} */ (document.getElementById('theme')))
addEventListener('hashchange', () => draw(false))
addEventListener('keydown', onKey)
addEventListener('click', rememberPlace)
addEventListener('scrollend', rememberPlace)
draw(false)
