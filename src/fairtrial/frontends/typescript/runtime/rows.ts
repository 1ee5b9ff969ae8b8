// A case, as a body gets it. It notes which missing fields are read, to tell an optional one from a misspelt one.

import { currentCall } from './calls.ts'
import { decode, makers, rowKinds } from './values.ts'

function prototypeFor(isOfATable: boolean): object {
  const prototype = new Proxy(
    {},
    {
      get(usual, name, row) {
        if (typeof name === 'symbol' || name in usual) return Reflect.get(usual, name, row)
        // A heading counts in any letter case.
        const heading = isOfATable && Object.keys(row).find((key) => key.toLowerCase() === name.toLowerCase())
        if (heading) return row[heading]
        currentCall()?.missingFields.add(name)
        return undefined
      },
    },
  )
  rowKinds.set(prototype, isOfATable ? 'row' : 'fields')
  return prototype
}

const OF_A_TABLE = prototypeFor(true)
const OF_A_CASE = prototypeFor(false)

makers.set('row', ({ items }) => Object.setPrototypeOf(Object.fromEntries(decode(items) as []), OF_A_TABLE))

export function asCase(row: object): object {
  return rowKinds.has(Object.getPrototypeOf(row)) ? row : Object.setPrototypeOf(row, OF_A_CASE)
}
