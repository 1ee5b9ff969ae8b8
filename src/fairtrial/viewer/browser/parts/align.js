// Lines up two conversations, so that a step which only one has does not shift all that follows.

/** @typedef {[Doc.Step | null, Doc.Step | null]} Pair */

const MOST_CELLS = 9_000_000

/** 0 for steps that must not share a row. @param {Doc.Step} one @param {Doc.Step} other */
function likeness(one, other) {
  if (one.kind !== other.kind) return 0
  if (one.action === other.action) return one.result === other.result ? 6 : 5
  if (one.title === other.title) return 2
  // Two agents may each have a name of their own for one tool.
  return one.kind === 'tool' ? 1 : 0
}

/** @param {Doc.Step[]} left @param {Doc.Step[]} right */
export function isTooLongToAlign(left, right) {
  return left.length * right.length > MOST_CELLS
}

/** The rows with the greatest likeness in all. @param {Doc.Step[]} left @param {Doc.Step[]} right @returns {Pair[]} */
export function aligned(left, right) {
  if (isTooLongToAlign(left, right)) {
    return Array.from({ length: Math.max(left.length, right.length) }, (_, n) => [left[n] ?? null, right[n] ?? null])
  }
  const width = right.length + 1
  const table = new Uint16Array((left.length + 1) * width)
  const best = (/** @type {number} */ i, /** @type {number} */ j) => table[i * width + j] ?? 0

  /** What these two in one row would give, with the best of the rest. @param {number} i @param {number} j */
  function together(i, j) {
    const [one, other] = [left[i], right[j]]
    const gain = one && other ? likeness(one, other) : 0
    return gain && gain + best(i + 1, j + 1)
  }

  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--)
      table[i * width + j] = Math.max(together(i, j), best(i + 1, j), best(i, j + 1))
  }
  /** @type {Pair[]} */
  const pairs = []
  let [i, j] = [0, 0]
  while (i < left.length || j < right.length) {
    if (together(i, j) && together(i, j) === best(i, j)) pairs.push([left[i++] ?? null, right[j++] ?? null])
    else if (i < left.length && best(i + 1, j) === best(i, j)) pairs.push([left[i++] ?? null, null])
    else pairs.push([null, right[j++] ?? null])
  }
  return pairs
}
