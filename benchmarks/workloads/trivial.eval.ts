import { evaluate, expect, fn } from 'fairtrial'

const cases = Array.from({ length: Number(process.env.COUNT) }, (_, n) => ({ key: `case ${n}` }))

evaluate('echoes', { agent: fn(async (prompt) => prompt), cases }, async (c, row) => {
  expect(await c.send(row.key)).toContain(row.key)
})
