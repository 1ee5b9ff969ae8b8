// A plot's axis, with round ticks.

/** It always includes zero. @param {number[]} values @param {number} start @param {number} end */
export function scaleOf(values, start, end) {
  const least = Math.min(0, ...values)
  const most = Math.max(0, ...values)
  const rough = (most - least || 1) / 4
  const unit = 10 ** Math.floor(Math.log10(rough))
  const step = unit * ([1, 2, 2.5, 5].find((factor) => factor * unit >= rough) ?? 10)
  const first = Math.floor(least / step)
  const last = Math.max(first + 1, Math.ceil(most / step - 1e-9))
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, n) => Number(((first + n) * step).toPrecision(6))),
    at: (/** @type {number} */ value) => start + ((value / step - first) / (last - first)) * (end - start),
  }
}

/** A pass rate's axis is always whole. @param {Doc.Estimate[]} estimates @param {boolean} isRate */
export function extentOf(estimates, isRate) {
  return isRate ? [1] : estimates.flatMap((each) => [each.value ?? 0, ...(each.interval ?? [])])
}

/** @param {number} tick @param {boolean} isRate */
export function tickText(tick, isRate) {
  return isRate
    ? `${Math.round(tick * 100)}%`
    : tick.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 })
}
