import { createOpenAI } from '@ai-sdk/openai'
import type { ModelMessage } from 'ai'
import { type AgentContext, Case, createEvals, expect, type Reply, resume, Suite, say } from 'fairtrial'
import { z } from 'zod'
import { type Order, supportAgent } from './agent'

interface State {
  order: Order
  messages: ModelMessage[]
}

async function agent(message: string, ctx: AgentContext<State>): Promise<Reply> {
  const { order, messages } = ctx.state
  if (ctx.resume === undefined) {
    messages.push({ role: 'user', content: message })
  } else {
    const { approvalId } = ctx.history.at(-1)?.interrupt ?? {}
    messages.push({ role: 'tool', content: [{ type: 'tool-approval-response', approvalId, approved: ctx.resume }] })
  }

  // Through this address each model call is recorded and metered, and the tool calls are read from it.
  const { baseUrl, apiKey } = await ctx.model('openai')
  const model = createOpenAI({ baseURL: baseUrl, apiKey }).chat('gpt-5.5')
  const result = await supportAgent(model, [order]).generate({ messages, abortSignal: ctx.signal })
  messages.push(...result.response.messages)

  const request = result.content.find((part) => part.type === 'tool-approval-request')
  const interrupt = request && { approvalId: request.approvalId, tool: request.toolCall.toolName }
  return { text: result.text, interrupt, output: request ? undefined : order }
}

const askForRefund = say('Please refund order A17.', {
  expect: 'interrupt',
  check: (turn) => {
    expect(turn).toHaveCalled('findOrder', { input: { id: 'A17' } })
    expect(turn).toHaveCalled('refund', { status: 'pending' })
  },
})

const approved = Case('approved', {
  steps: [
    askForRefund,
    resume(true, {
      output: z.object({ isRefunded: z.literal(true) }),
      check: (turn) => expect(turn).toHaveCalled('refund', { times: 1 }),
    }),
  ],
})

const declined = Case('declined', {
  steps: [
    askForRefund,
    resume(false, {
      output: z.object({ isRefunded: z.literal(false) }),
      check: (turn) => expect(turn).not.toHaveCalled('refund'),
    }),
  ],
})

export const evals = createEvals<State>({
  agent,
  setup: () => ({ order: { id: 'A17', usd: 25, isRefunded: false }, messages: [] }),
  suites: [Suite('refunds', { description: 'No money moves without approval.', cases: [approved, declined] })],
})
