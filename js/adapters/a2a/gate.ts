/** Stands between one turn and the event bus, so that a task gets one terminal status and nothing after it. */

import type { Settlement } from '../../index'
import { isTerminal, opening, settlementOf, stateOf } from './events'
import { override } from './override'
import type { AgentExecutionEvent, ExecutionEventBus, RequestContext, TaskState } from './sdk'
import { AUTH_REQUIRED, INPUT_REQUIRED } from './sdk'

export class Gate {
  /** The bus as the executor sees it. */
  readonly bus: ExecutionEventBus
  /** The event that ended the A2A task. */
  terminal?: AgentExecutionEvent

  readonly #target: ExecutionEventBus
  #admits: 'all' | 'terminal' | 'none' = 'all'
  /** From status updates only: a continuation opens with the task in its old state. */
  #state?: TaskState
  #hasOpened = false
  #hasReplied = false
  #wasFinished = false

  constructor(
    readonly request: RequestContext,
    target: ExecutionEventBus,
    onLastWord: (settlement: Settlement) => void,
  ) {
    this.#target = target
    this.bus = override(target, {
      publish: (event) => {
        if (this.#admits === 'none' || (this.#admits === 'terminal' && !isTerminal(stateOf(event)))) return
        const settlement = settlementOf(event)
        if (settlement !== undefined) {
          this.shut()
          // First, so that a client who hears of the end finds the slot free.
          onLastWord(settlement)
        }
        this.#publish(event)
      },
      // Put off until `finish`: called in a `finally`, it would cut off the failure that follows.
      finished: () => void (this.#wasFinished = true),
    })
  }

  /** The client has its answer, though the executor may not have returned. */
  get hasAnswered(): boolean {
    return !this.isHeard || this.#state === AUTH_REQUIRED
  }

  /** Whether the send still takes events, and so whether the SDK would store one. */
  get isHeard(): boolean {
    return this.terminal === undefined && !this.#hasReplied && this.#state !== INPUT_REQUIRED
  }

  /** Drops the executor's events from now on. */
  shut(): void {
    this.#admits = 'none'
  }

  /** During a cancel the SDK reads the bus twice, and would store each chunk of an artifact twice. */
  admitOnlyTerminal(): void {
    if (this.#admits === 'all') this.#admits = 'terminal'
  }

  /** Ends the A2A task, unless something else has. */
  conclude(event: AgentExecutionEvent): void {
    this.shut()
    if (this.terminal !== undefined) return
    if (!this.#hasOpened) this.#publish(opening(this.request))
    this.#publish(event)
  }

  /** After auth-required the send reads on, and would store the next turn's events a second time. */
  finish(): void {
    if (this.#wasFinished || this.#state === AUTH_REQUIRED) this.#target.finished()
  }

  #publish(event: AgentExecutionEvent): void {
    this.#hasOpened ||= event.kind === 'task'
    this.#hasReplied ||= event.kind === 'message'
    if (event.kind === 'statusUpdate') this.#state = stateOf(event)
    if (isTerminal(stateOf(event))) this.terminal = event
    this.#target.publish(event)
  }
}
