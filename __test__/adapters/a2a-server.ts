import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { AgentCard, SendMessageRequest, TaskState } from '@a2a-js/sdk'
import { ClientFactory } from '@a2a-js/sdk/client'
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server'
import { jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express'
import express from 'express'
import { superviseExecutor } from 'taskwarden/a2a'
import { onTestFinished, vi } from 'vitest'
import { supervise } from '../helpers'

export const FAILURE_KEY = 'a2a-rust.com/failure'

export const stateOf = ({ status }) => TaskState[status.state].replace('TASK_STATE_', '')
export const textOf = ({ parts }) => parts[0].content.value
export const aborted = (signal) => signal.aborted || once(signal, 'abort')
export const forever = () => new Promise(() => {})

/** `task`, `artifact` or `message`, or the state of a status update. */
export const labelOf = (kind, value) => (kind === 'statusUpdate' ? stateOf(value) : kind.replace('Update', ''))

export function latch() {
  let open
  return Object.assign(new Promise((resolve) => (open = resolve)), { open })
}

export function requestFor(text = 'go', { taskId, tenant, returnImmediately }: Record<string, unknown> = {}) {
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], taskId }
  return SendMessageRequest.fromJSON({ tenant, message, configuration: { returnImmediately } })
}

/** Short ways for an executor to publish. */
function voice({ taskId, contextId, task, userMessage }, bus) {
  const status = (state) => ({ state: TaskState[`TASK_STATE_${state}`], timestamp: new Date().toISOString() })
  const parts = (value) => [{ content: { $case: 'text', value } }]
  const say = (state) => bus.publish({ kind: 'statusUpdate', data: { taskId, contextId, status: status(state) } })
  return {
    text: textOf(userMessage),
    say,
    begin() {
      const fresh = { id: taskId, contextId, status: status('SUBMITTED'), artifacts: [], history: [] }
      bus.publish({ kind: 'task', data: task ?? fresh })
      say('WORKING')
    },
    append(text) {
      const artifact = { artifactId: 'result', parts: parts(text) }
      bus.publish({ kind: 'artifactUpdate', data: { taskId, contextId, artifact, append: true } })
    },
    reply: (text) =>
      bus.publish({ kind: 'message', data: { messageId: randomUUID(), contextId, role: 2, parts: parts(text) } }),
  }
}

/** The SDK's server on a loopback port, with the SDK's client for it. */
export async function serve(execute, settings: Record<string, unknown> = {}) {
  const { supervisor = supervise(), store = new InMemoryTaskStore(), binding = 'JSONRPC', ...rest } = settings
  const { middleware = [], ...options } = rest
  const app = express()
  // The SDK logs each refusal, and tests cause them on purpose.
  for (const level of ['error', 'warn']) {
    const logged = vi.spyOn(console, level).mockImplementation(() => {})
    onTestFinished(() => logged.mockRestore())
  }
  const server = app.listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void (server.close(), server.closeAllConnections()))
  const url = `http://127.0.0.1:${server.address().port}`
  const card = AgentCard.fromJSON({
    name: 'agent',
    capabilities: { streaming: true },
    supportedInterfaces: [{ url, protocolBinding: binding, protocolVersion: '1.0' }],
  })

  /** Every event that reached a bus, whether or not anybody stored it. */
  const published = []
  const watched = new WeakSet()
  const agent = superviseExecutor(
    supervisor,
    (request, bus, turn) => execute({ ...voice(request, bus), ...turn, request, bus }),
    options,
  )
  const executor = {
    ...agent.executor,
    execute(request, bus) {
      if (!watched.has(bus)) watched.add(bus.on('event', ({ kind, data }) => published.push(labelOf(kind, data))))
      return agent.executor.execute(request, bus)
    },
  }
  const bare = new DefaultRequestHandler(card, store, executor)
  const handler = agent.wrap(bare)
  const transport = binding === 'JSONRPC' ? jsonRpcHandler : restHandler
  app.use(...middleware, transport({ requestHandler: handler, userBuilder: UserBuilder.noAuthentication }))

  const client = await new ClientFactory().createFromAgentCard(card)
  const send = (text?, fields?) => client.sendMessage(requestFor(text, fields))
  return {
    supervisor,
    agent,
    bare,
    handler,
    client,
    published,
    send,
    /** Resolves with the task's id as soon as it has one. */
    start: async (text?, fields?) => (await send(text, { ...fields, returnImmediately: true })).id,
    get: (id, tenant?) => client.getTask({ id, tenant }),
    cancel: (id, tenant?) => client.cancelTask({ id, tenant }),
    async stream(text?, fields?) {
      const events = []
      for await (const { payload } of client.sendMessageStream(requestFor(text, fields))) {
        events.push({ label: labelOf(payload.$case, payload.value), ...payload.value })
      }
      return events
    },
  }
}

export const labelsOf = (events) => events.map(({ label }) => label)
