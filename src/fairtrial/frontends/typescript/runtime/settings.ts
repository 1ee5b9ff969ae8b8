// What the engine and start.mjs hand to the runtime.

import type { createJiti } from 'jiti'

export interface Settings {
  /** The descriptor on which messages go to the engine. */
  up: number
  /** The one on which they come. */
  down: number
  /** The one on which the answer to a blocking question comes. */
  answers: number
  loader: string
  cache: string
  /** For the watchdog: a count of the event loop's beats, and the id of the call whose code is running. */
  pulse: Int32Array
  createJiti: typeof createJiti
}
