import { expect, test, vi } from 'vitest'
import { getJson } from './client'

function answering(...statuses: number[]) {
  return vi.fn(async () => Response.json({ id: 1 }, { status: statuses.shift() ?? 200 }))
}

test('gets past two 503s', async () => {
  expect(await getJson('/user', answering(503, 503))).toEqual({ id: 1 })
})

test('gives up after three', async () => {
  const send = answering(503, 503, 503)
  await expect(getJson('/user', send)).rejects.toThrow('503')
  expect(send).toHaveBeenCalledTimes(3)
})

test('does not try a 404 again', async () => {
  const send = answering(404)
  await expect(getJson('/user', send)).rejects.toThrow('404')
  expect(send).toHaveBeenCalledTimes(1)
})
