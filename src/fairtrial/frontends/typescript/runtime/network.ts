// What an agent reaches by itself, and so without the route. A request to a model waits its turn, and is tried again.

import { subscribe } from 'node:diagnostics_channel'
import type { ClientRequest } from 'node:http'
import { Socket } from 'node:net'
import { ask, askLater, type Call, currentCall, tell } from './calls.ts'
import { toEngine } from './errors.ts'

const MAY_BE_A_MODELS =
  /\/(completions|responses|messages|embed\w*|chat|generate|converse[\w-]*|invoke[\w-]*)\/?$|:\w*(generateContent|rawPredict|embedContents?)$/i

export function watchNetwork(): void {
  const usual = globalThis.fetch
  globalThis.fetch = async function fetch(input, options) {
    const call = currentCall()
    const url = input instanceof Request ? input.url : String(input)
    const method = options?.method ?? (input instanceof Request ? input.method : 'GET')
    if (!/^https?:/i.test(url) || (call && call.kind !== 'agent' && call.kind !== 'load')) return usual(input, options)
    const mayBeAModels = method.toUpperCase() === 'POST' && MAY_BE_A_MODELS.test(url.replace(/[?#].*/, ''))
    const body = mayBeAModels ? await bodyOf(input, options) : null
    const ticket = ask(call, 'request', [method, url, body]) as number | null
    if (ticket === null || !call) return usual(input, options)
    const signal = options?.signal ?? (input instanceof Request ? input.signal : null)
    return untilAnswered(call, ticket, signal, () => usual(input instanceof Request ? input.clone() : input, options))
  }

  subscribe('http.client.request.start', (message) => {
    const { request } = message as { request: ClientRequest }
    const url = `${request.protocol}//${request.getHeader('host') ?? request.host}${request.path}`
    const call = currentCall()
    if (call?.kind === 'agent') tell(call, 'request', request.method, url, null)
  })

  const { connect } = Socket.prototype
  Socket.prototype.connect = function (this: Socket, ...given: unknown[]) {
    const call = currentCall()
    if (call?.kind === 'agent') tell(call, 'connected')
    return Reflect.apply(connect, this, given)
  }
}

/** Null for one that is a stream, which cannot be sent twice. */
async function bodyOf(input: unknown, options: RequestInit | undefined): Promise<string | null> {
  const body = options?.body
  if (typeof body === 'string') return body
  if (body instanceof Uint8Array) return Buffer.from(body).toString()
  return input instanceof Request && !body ? input.clone().text() : null
}

async function untilAnswered(
  call: Call,
  ticket: number,
  signal: AbortSignal | null,
  send: () => Promise<Response>,
): Promise<Response> {
  const { promise: aborted, stop } = abortOf(signal)
  let latest: { response: Response } | { error: unknown } | undefined
  let report: object | null = null
  try {
    while (await Promise.race([askLater(call, 'next_try', [ticket, report]), aborted])) {
      try {
        const response = await send()
        const isWhole = !response.ok || Boolean(response.headers.get('content-type')?.includes('json'))
        const body = isWhole ? await response.clone().text() : null
        latest = { response: isWhole ? response : followed(call, ticket, response, signal) }
        report = { status: response.status, headers: Object.fromEntries(response.headers), body }
      } catch (error) {
        if (signal?.aborted) throw error
        latest = { error }
        report = { error: toEngine(error) }
      }
    }
  } catch (error) {
    tell(call, 'gave_up', ticket)
    throw error
  } finally {
    stop()
  }
  if (latest && 'response' in latest) return latest.response
  throw latest?.error
}

function abortOf(signal: AbortSignal | null): { promise: Promise<never>; stop: () => void } {
  let stop = () => {}
  const promise = new Promise<never>((_, reject) => {
    const abort = () => reject(signal?.reason)
    if (signal?.aborted) abort()
    signal?.addEventListener('abort', abort)
    stop = () => signal?.removeEventListener('abort', abort)
  })
  promise.catch(() => {})
  return { promise, stop }
}

/** A stream may break, or hold an error, after the client has part of it. */
function followed(call: Call, ticket: number, response: Response, signal: AbortSignal | null): Response {
  if (!response.body) return response
  const reader = response.body.getReader()
  const decoder = new TextDecoder()
  let isCancelled = false
  const stream = new ReadableStream({
    async pull(controller) {
      try {
        tell(call, 'stream_waits', ticket, true)
        const { done, value } = await reader.read().finally(() => tell(call, 'stream_waits', ticket, false))
        if (!isCancelled) tell(call, 'streamed', ticket, done ? null : decoder.decode(value, { stream: true }))
        if (done) controller.close()
        else controller.enqueue(value)
      } catch (error) {
        if (!signal?.aborted && !isCancelled) tell(call, 'stream_broke', ticket)
        controller.error(error)
      }
    },
    cancel(reason) {
      isCancelled = true
      return reader.cancel(reason)
    },
  })
  return Object.defineProperty(new Response(stream, response), 'url', { value: response.url })
}
