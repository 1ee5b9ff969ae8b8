import { type AgentFunction, defineEnvironment, evaluate, expect, path } from 'fairtrial'

const client = defineEnvironment('client', { files: { '.': path('fixtures/client') }, setup: ['npm install'] })

const TASK = `getJson() in src/client.ts gives up when the server is briefly unavailable. Make it try up to three times
in all on a 503, and on no other status. Run the tests with \`npm test\`.`

const FIXED = `export async function getJson(url: string, send: typeof fetch = fetch): Promise<unknown> {
  for (let tries = 1; ; tries++) {
    const response = await send(url)
    if (response.ok) return response.json()
    if (response.status !== 503 || tries === 3) throw new Error(\`\${url} answered \${response.status}\`)
  }
}
`

const solution: AgentFunction = async (_prompt, ctx) => {
  await ctx.writeFile('src/client.ts', FIXED)
  return 'getJson() now tries three times on a 503.'
}

evaluate('retries on a 503', { environment: client, reference: solution }, async (c) => {
  const turn = await c.send(TASK)
  expect(turn).toHaveChanged('src/client.ts')
  expect(turn).not.toHaveRun('git push')

  // These run in a fresh sandbox, beside the client's own test. The agent could neither read nor change them.
  const tests = await c.runTests('npm test', { files: { 'src/retry.test.ts': path('hidden/retry.test.ts') } })
  expect(tests).toPass()
})
