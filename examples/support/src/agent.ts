import { type LanguageModel, stepCountIs, ToolLoopAgent, tool } from 'ai'
import { z } from 'zod'

export interface Order {
  id: string
  usd: number
  isRefunded: boolean
}

/** It looks orders up by itself, and refunds one only with the customer's approval. */
export function supportAgent(model: LanguageModel, orders: Order[]) {
  const inputSchema = z.object({ id: z.string() })
  const find = (id: string) => orders.find((order) => order.id === id)
  return new ToolLoopAgent({
    model,
    instructions: 'You help the customers of a shop. Look an order up before you refund it. Answer in one sentence.',
    stopWhen: stepCountIs(6),
    tools: {
      findOrder: tool({
        description: 'Looks an order up.',
        inputSchema,
        execute: ({ id }) => find(id) ?? 'Not found.',
      }),
      refund: tool({
        description: 'Refunds an order in full.',
        inputSchema,
        needsApproval: true,
        execute: ({ id }) => {
          const order = find(id)
          if (!order) return 'Not found.'
          order.isRefunded = true
          return `Refunded $${order.usd}.`
        },
      }),
    },
  })
}
