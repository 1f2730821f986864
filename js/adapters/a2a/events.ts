/** The events that the adapter publishes, and what an executor's own events mean. */

import { randomUUID } from 'node:crypto'
import type { FailureClass, Settlement } from '../../index'
import type { AgentExecutionEvent, Message, RequestContext, TaskState } from './sdk'
import { AGENT, CANCELED, COMPLETED, FAILED, REJECTED, SUBMITTED } from './sdk'

const FAILURE_KEY = 'a2a-rust.com/failure'
const FAILURE_EXTENSION = 'https://a2a-rust.com/extensions/failure/v1'

export const CANCELED_BY_CLIENT = 'Canceled by the client'

type Address = Pick<RequestContext, 'taskId' | 'contextId'>

const SETTLEMENTS = new Map<TaskState | undefined, Settlement>([
  [COMPLETED, { status: 'completed' }],
  [FAILED, { status: 'failed' }],
  [REJECTED, { status: 'failed', failureClass: 'policy-refusal' }],
  [CANCELED, { status: 'killed' }],
])

export function isTerminal(state: TaskState | undefined): boolean {
  return SETTLEMENTS.has(state)
}

export function stateOf(event: AgentExecutionEvent): TaskState | undefined {
  return event.kind === 'task' || event.kind === 'statusUpdate' ? event.data.status?.state : undefined
}

/** How the turn ends, if this event is its last word: a terminal status, or a message in reply. */
export function settlementOf(event: AgentExecutionEvent): Settlement | undefined {
  return event.kind === 'message' ? { status: 'completed' } : SETTLEMENTS.get(stateOf(event))
}

/** A stream must begin with the task, and the store ignores the status of one that it lacks. */
export function opening({ taskId, contextId, task }: RequestContext): AgentExecutionEvent {
  const status = { state: SUBMITTED, message: undefined, timestamp: new Date().toISOString() }
  return { kind: 'task', data: { id: taskId, contextId, artifacts: [], history: [], metadata: {}, ...task, status } }
}

export function failed(address: Address, error: string, failureClass: FailureClass): AgentExecutionEvent {
  const message = { ...say(address, error), metadata: { [FAILURE_KEY]: failureClass }, extensions: [FAILURE_EXTENSION] }
  return update(address, FAILED, message, { error })
}

export function canceled(address: Address, reason: string): AgentExecutionEvent {
  return update(address, CANCELED, say(address, reason), {})
}

function update(
  { taskId, contextId }: Address,
  state: TaskState,
  message: Message,
  metadata: Record<string, string>,
): AgentExecutionEvent {
  const status = { state, message, timestamp: new Date().toISOString() }
  return { kind: 'statusUpdate', data: { taskId, contextId, status, metadata } }
}

function say({ taskId, contextId }: Address, text: string): Message {
  return {
    messageId: randomUUID(),
    taskId,
    contextId,
    role: AGENT,
    parts: [{ content: { $case: 'text', value: text }, mediaType: 'text/plain', filename: '', metadata: undefined }],
    metadata: undefined,
    extensions: [],
    referenceTaskIds: [],
  }
}
