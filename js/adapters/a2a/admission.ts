/**
 * Decides which sends get a turn. This comes before the SDK's handler, which would start a second
 * executor on the same bus, where even a refusal would end the first one's task.
 */

import { randomUUID } from 'node:crypto'
import * as argument from '../../core/arguments'
import { startTimer } from '../../core/timers'
import { type CloseOptions, type CloseReport, type Supervisor, SupervisorError } from '../../index'
import { isTerminal } from './events'
import type { A2ARequestHandler, RequestContext, SendMessageRequest, ServerCallContext, TaskState } from './sdk'
import { errors, SUBMITTED, WORKING } from './sdk'
import { SupervisedTurn } from './turn'
import type { ExecutorOptions } from './types'

const TIMEOUT_MS = 60 * 60 * 1000
/** A client can answer a question before the turn that asked it has returned. */
const HANDOVER_MS = 5000

interface Reservation {
  context: ServerCallContext
  messageId: string | undefined
  taskId: string | undefined
}

export class Admission {
  /** The parent of every turn. It names no task. */
  readonly #groupId = `a2a-${randomUUID()}`
  readonly #byTaskId = new Map<string, SupervisedTurn>()
  /** Turns for which the SDK has yet to call the executor. */
  readonly #reserved = new Map<SupervisedTurn, Reservation>()
  #isClosed = false

  constructor(
    private readonly supervisor: Supervisor,
    private readonly options: ExecutorOptions,
  ) {}

  turnOf(taskId: string): SupervisedTurn | undefined {
    return this.#byTaskId.get(taskId)
  }

  /** Takes a slot for this send, or rejects before anything has changed. */
  async admit(
    handler: A2ARequestHandler,
    send: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<SupervisedTurn> {
    const taskId = send.message?.taskId || undefined
    if (taskId !== undefined) {
      const load = async (): Promise<TaskState | undefined> =>
        (await handler.getTask({ id: taskId, tenant: send.tenant }, context)).status?.state
      // The store is asked first, so that a caller learns nothing of a task that is not theirs.
      let state = await load()
      const previous = this.#byTaskId.get(taskId)
      if (previous?.hasAnswered && !isTerminal(state)) {
        await within(HANDOVER_MS, previous.released)
        state = await load()
      }
      if (isTerminal(state))
        throw new errors.UnsupportedOperationError(`Task ${taskId} has ended, and takes no messages`)
      if (this.#byTaskId.has(taskId) || state === SUBMITTED || state === WORKING) {
        throw new errors.UnsupportedOperationError(`Task ${taskId} is still working on an earlier message`)
      }
    }
    const turn = this.#takeSlot(context)
    this.#reserved.set(turn, { context, messageId: send.message?.messageId, taskId })
    void turn.released.then(() => this.#reserved.delete(turn))
    if (taskId !== undefined) this.#track(taskId, turn)
    return turn
  }

  /** The turn that was admitted for this call of the executor. */
  claim({ context, userMessage, taskId }: RequestContext): SupervisedTurn {
    for (const [turn, reserved] of this.#reserved) {
      if (reserved.context !== context || reserved.messageId !== userMessage.messageId) continue
      if (reserved.taskId === undefined ? this.#byTaskId.has(taskId) : reserved.taskId !== taskId) continue
      this.#reserved.delete(turn)
      if (reserved.taskId === undefined) this.#track(taskId, turn)
      return turn
    }
    const advice = 'This message was not admitted: give the transport wrap(handler), and not the handler itself'
    throw new SupervisorError(advice, { code: 'INVALID_ARGUMENT' })
  }

  async close(options?: CloseOptions): Promise<CloseReport> {
    const closing = { reason: 'The server is shutting down', ...argument.closeOptions(options, 'options') }
    this.#isClosed = true
    const report = await this.supervisor.stopChildren(this.#groupId, closing)
    const begun = [...this.#byTaskId.values()].filter((turn) => turn.hasBegun)
    await Promise.all(begun.map((turn) => turn.released))
    return report
  }

  #takeSlot(context: ServerCallContext): SupervisedTurn {
    const { pool = ({ tenant }) => tenant, timeoutMs = TIMEOUT_MS, killGracePeriodMs } = this.options
    try {
      if (this.#isClosed) throw new SupervisorError('The server is shutting down', { code: 'CLOSED' })
      const options = { parentId: this.#groupId, pool: pool(context) ?? '', timeoutMs, killGracePeriodMs }
      return new SupervisedTurn(this.supervisor, options)
    } catch (cause) {
      if (!(cause instanceof SupervisorError)) throw cause
      const { message, code, failureClass } = cause
      throw new errors.A2AError({ message, cause, metadata: { code, failureClass } })
    }
  }

  #track(taskId: string, turn: SupervisedTurn): void {
    this.#byTaskId.set(taskId, turn)
    void turn.released.then(() => this.#byTaskId.delete(taskId))
  }
}

function within(ms: number, done: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const stopTimer = startTimer(ms, resolve)
    void done.then(stopTimer).then(resolve)
  })
}
