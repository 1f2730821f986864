import { onAbort } from '../core/abort'
import * as check from '../core/check'
import type { Task, TaskInfo, TaskInfoBase, TaskSink } from '../types/task'
import { settlementFor } from './settlement'

/** A subagent. Its own result or failure beats a stop that is under way. Ids begin `agent-`. */
export class SubagentTask implements Task {
  readonly idPrefix: string = 'agent'
  readonly kind: Task['kind'] = 'agent'
  readonly description: string
  declare readonly timeoutMs?: number
  onDetach?(): void
  forceStop?(): Promise<void>

  readonly #handle: ConstructorParameters<typeof SubagentTask>[0]
  readonly #abortController: AbortController

  /** `abortController` is aborted to ask the subagent to stop. */
  constructor(
    handle: {
      readonly agentId: string
      readonly profileName: string
      readonly parentToolCallId?: string
      readonly model?: string
      readonly thinkingEffort?: string
      readonly completion: Promise<{ result: string }>
    },
    description: string,
    abortController: AbortController,
  ) {
    check.like('a promise', 'then', 'finally')(check.anyObject(handle, 'handle').completion, 'handle.completion')
    check.like('an AbortController', 'abort')(abortController, 'abortController')
    this.#handle = handle
    this.description = description
    this.#abortController = abortController
  }

  start(sink: TaskSink): void | Promise<void> {
    const stopWatching = onAbort(sink.signal, () => this.#abortController.abort(sink.signal.reason))
    return this.#handle.completion.finally(stopWatching).then(
      async ({ result }) => {
        sink.appendOutput(result)
        await sink.settle({ status: 'completed' })
      },
      async (thrown: unknown) => {
        await sink.settle(settlementFor(thrown, this.#abortController.signal))
      },
    )
  }

  toInfo(base: TaskInfoBase): TaskInfo {
    const { agentId, profileName, parentToolCallId, model, thinkingEffort } = this.#handle
    return { ...base, kind: 'agent', agentId, subagentType: profileName, parentToolCallId, model, thinkingEffort }
  }
}
