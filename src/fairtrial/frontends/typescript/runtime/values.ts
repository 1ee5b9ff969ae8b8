// Values as JSON. What JSON has no form for is an object with the key "$", and values.py reads the same forms.

import { types } from 'node:util'
import { UsageError } from './errors.ts'

const DEEPEST = 200
const MOST_ITEMS = 20_000_000

export type Tagged = { $: string; [part: string]: unknown }

/** By our own objects, the form in which the engine knows them. */
export const forms = new WeakMap<object, Tagged>()
/** By tag, what makes one of our own objects. */
export const makers = new Map<string, (form: Tagged) => unknown>()
/** By the prototype that rows.ts gives a case, its tag. */
export const rowKinds = new Map<object, 'row' | 'fields'>()
const kept: unknown[] = []
const keptIds = new Map<unknown, number>()

/** In a process that takes the place of another, by the numbers that they had there. */
let inherited: Map<number, unknown> | undefined

export function renumber(pairs: [before: number, now: number][]): void {
  inherited = new Map(pairs.map(([before, now]) => [before, kept[now]]))
}

export function keptValue(id: number): unknown {
  if (!inherited) return kept[id]
  if (inherited.has(id)) return inherited.get(id)
  throw new UsageError('Node has loaded the project again, and it no longer declares this. Declare the same each time.')
}

export interface Treatment {
  /** The form of a function, a regex or a schema. Undefined leaves an object to be taken as its fields. */
  special(value: object): Tagged | undefined
  /** Otherwise a field that is undefined is left out, and any other such value is null. */
  marksUndefined?: boolean
}

/** In a declaration, what is not plain data stays here, and comes back as the very same thing. */
export const KEEPING: Treatment = {
  special(value) {
    if (!keptIds.has(value)) keptIds.set(value, kept.push(value) - 1)
    const id = keptIds.get(value)
    if (isSchema(value)) return { $: 'schema', id }
    if (typeof value !== 'function') return { $: 'object', id, name: value.constructor?.name, text: regexText(value) }
    return { $: 'function', id, name: value.name, arity: value.length, text: Function.prototype.toString.call(value) }
  },
}

/** What an agent or a responder gives is recorded, so it is only data. */
export const AS_DATA: Treatment = {
  special(value) {
    if (typeof value === 'function') return { $: 'some function', name: value.name }
    return types.isRegExp(value) ? { $: 'text', text: String(value) } : undefined
  },
}

function regexText(value: object): string | undefined {
  return types.isRegExp(value) ? String(value) : undefined
}

export function isSchema(value: object): boolean {
  return '~standard' in value && typeof Object(value['~standard']).validate === 'function'
}

export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

export function encode(value: unknown, treatment: Treatment = AS_DATA): unknown {
  return typeof value === 'string' ? value : new Encoder(treatment).encode(value)
}

class Encoder {
  private readonly above: object[] = []
  private items = 0

  constructor(private readonly treatment: Treatment) {}

  encode(value: unknown): unknown {
    if (++this.items > MOST_ITEMS)
      throw new UsageError(`A value has more than ${MOST_ITEMS.toLocaleString('en')} parts.`)
    if (value === undefined && this.treatment.marksUndefined) return { $: 'undefined' }
    if (value === undefined || value === null) return null
    if (typeof value === 'number') return Number.isFinite(value) ? value : { $: 'number', text: String(value) }
    if (typeof value === 'bigint') return { $: 'bigint', text: String(value) }
    if (typeof value === 'symbol') return String(value)
    if (typeof value !== 'object' && typeof value !== 'function') return value
    const form = forms.get(value)
    if (form) return form
    if (this.above.includes(value)) return '[circular]'
    if (this.above.push(value) > DEEPEST) throw new UsageError(`A value nests more than ${DEEPEST} deep.`)
    const encoded = this.object(value)
    this.above.pop()
    return encoded
  }

  private object(value: object): unknown {
    if (Array.isArray(value)) return this.all(value)
    const rowKind = rowKinds.get(Object.getPrototypeOf(value))
    if (rowKind) return this.fields(value, rowKind)
    if (typeof value === 'object' && isPlain(value) && !isSchema(value)) return this.fields(value)
    if (types.isUint8Array(value)) return { $: 'bytes', text: Buffer.from(value).toString('base64') }
    if (types.isDate(value))
      return Number.isNaN(value.getTime()) ? String(value) : { $: 'date', text: value.toISOString() }
    if (types.isMap(value)) return { $: 'map', items: this.all(value) }
    if (types.isSet(value)) return { $: 'set', items: this.all(value) }
    return this.treatment.special(value) ?? this.instance(value)
  }

  private instance(value: object): unknown {
    if (typeof Reflect.get(value, 'then') === 'function') return { $: 'promise' }
    if (types.isBoxedPrimitive(value)) return this.encode(value.valueOf())
    if (types.isTypedArray(value)) return this.all(value)
    if (typeof Reflect.get(value, 'next') === 'function') return { $: 'iterator' }
    const toJSON = Reflect.get(value, 'toJSON')
    if (typeof toJSON === 'function') return this.encode(toJSON.call(value))
    if (value instanceof Error) return this.fields({ ...value, name: value.name, message: value.message })
    // Two objects that keep all their state to themselves would otherwise be equal.
    if (!Object.keys(value).length) return { $: 'opaque', name: value.constructor?.name }
    return this.fields(value)
  }

  private all(items: Iterable<unknown>): unknown[] {
    return Array.from(items, (item) => this.encode(item))
  }

  private fields(value: object, tag = 'fields'): unknown {
    const defined = Object.entries(value).filter(([, item]) => item !== undefined || this.treatment.marksUndefined)
    const entries = defined.map(([name, item]) => [name, this.encode(item)])
    return '$' in value || tag === 'row' ? { $: tag, items: entries } : Object.fromEntries(entries)
  }
}

export function decode(data: unknown): unknown {
  if (typeof data !== 'object' || data === null) return data
  if (Array.isArray(data)) return data.map(decode)
  const fields = data as Tagged
  if (fields.$ !== undefined) return decodeTagged(fields)
  for (const name of Object.keys(fields)) fields[name] = decode(fields[name])
  return fields
}

function decodeTagged(form: Tagged): unknown {
  const text = form.text as string
  const items = () => decode(form.items) as [unknown, unknown][]
  switch (form.$) {
    case 'kept':
      return keptValue(form.id as number)
    case 'number':
      return Number(text)
    case 'bigint':
      return BigInt(text)
    case 'bytes':
      return Buffer.from(text, 'base64')
    case 'date':
      return new Date(text)
    case 'map':
      return new Map(items())
    case 'set':
      return new Set(items())
    case 'fields':
      return Object.fromEntries(items())
    default:
      return makers.get(form.$)?.(form)
  }
}
