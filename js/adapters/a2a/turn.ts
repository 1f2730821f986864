/**
 * One turn as a task of the supervisor. It takes its slot at admission, runs when the SDK calls the
 * executor, and turns the supervisor's verdict into a status.
 */

import { AsyncResource } from 'node:async_hooks'
import { onAbort } from '../../core/abort'
import { real } from '../../core/timers'
import { messageOf } from '../../errors'
import type { Settlement, StopCause, Supervisor, TaskInfo, TaskOptions, TaskSink } from '../../index'
import { SupervisorError } from '../../index'
import { settlementFor } from '../../tasks/settlement'
import { CANCELED_BY_CLIENT, canceled, failed } from './events'
import { Gate } from './gate'
import { type ExecutionEventBus, errors, type RequestContext } from './sdk'
import type { Execute, Turn } from './types'

type Work = (signal: AbortSignal) => Promise<void> | void

export class SupervisedTurn {
  readonly id: string
  /** Resolves when the next turn of the same A2A task may begin. */
  readonly released: Promise<void>

  readonly #supervisor: Supervisor
  readonly #ended: Promise<TaskInfo | undefined>
  /** `undefined` if the executor is never to run. */
  readonly #work = deferred<Work | undefined>()
  /** The executor and its commands are gone, or (false) have been given up on. */
  readonly #cleared = deferred<boolean>()
  readonly #release = deferred<void>()
  #gate?: Gate
  #isCanceled = false
  #hasReturned = false

  /** Throws if the pool is full. `timeoutMs` applies only if the supervisor sets no deadline. */
  constructor(supervisor: Supervisor, { timeoutMs, ...options }: TaskOptions) {
    this.#supervisor = supervisor
    this.id = supervisor.registerTask(
      {
        idPrefix: 'turn',
        kind: 'agent',
        description: 'A2A turn',
        start: (sink) => this.#start(sink),
        toInfo: (base) => ({ ...base, kind: 'agent', agentId: this.#gate?.request.taskId }),
      },
      { ...options, detached: false, detachTimeoutMs: timeoutMs },
    )
    // A task's own `timeoutMs` would outrank its pool's. Detaching sets a deadline afterwards.
    if (supervisor.getTask(this.id)?.timeoutMs === undefined) supervisor.detach(this.id)
    void supervisor.suppressTerminalNotification(this.id)
    this.#ended = supervisor.wait(this.id, Infinity)
    this.released = this.#release.promise
  }

  get hasBegun(): boolean {
    return this.#gate !== undefined
  }

  get hasAnswered(): boolean {
    return this.#gate?.hasAnswered ?? false
  }

  /** Runs the executor. Resolves when its work is gone and the task has the status that it is owed. */
  async run(execute: Execute, request: RequestContext, bus: ExecutionEventBus): Promise<void> {
    const gate = new Gate(request, bus, (settlement) => this.#supervisor.observeTerminal(this.id, settlement))
    this.#gate = gate
    this.#work.resolve(AsyncResource.bind((signal: AbortSignal) => execute(request, gate.bus, this.#controls(signal))))
    try {
      const { status, stopReason, failureClass = 'internal' }: Partial<TaskInfo> = (await this.#ended) ?? {}
      if (gate.isHeard && (status === 'failed' || status === 'timed_out')) {
        gate.conclude(failed(request, stopReason ?? 'The executor failed', failureClass))
      }
      const isGone = await this.#cleared.promise
      if (this.#isCanceled || (gate.isHeard && status === 'killed')) {
        const reason = this.#isCanceled ? CANCELED_BY_CLIENT : (stopReason ?? 'The turn was stopped')
        gate.conclude(
          canceled(request, isGone ? reason : `${reason}. The executor did not stop, and may still be running`),
        )
      }
      gate.finish()
    } finally {
      // The SDK settles the bus a few promises from now, and the next turn must not be on it by then.
      real.setImmediate(this.#release.resolve)
    }
  }

  /** Stops the turn. False if the caller must publish the terminal status, because the turn has none. */
  async cancel(bus: ExecutionEventBus): Promise<boolean> {
    const missed = this.#gate?.terminal
    if (missed !== undefined) {
      // It came before the cancel began to listen.
      bus.publish(missed)
      return true
    }
    this.#isCanceled = true
    this.#gate?.admitOnlyTerminal()
    await this.#supervisor.stop(this.id, CANCELED_BY_CLIENT)
    if (this.hasBegun) await this.released
    return this.#gate?.terminal !== undefined
  }

  /** The send has failed, so nobody would store what the turn publishes. */
  abandon(thrown: unknown): void {
    if (this.hasBegun) void this.#supervisor.stop(this.id, `The request failed: ${messageOf(thrown)}`)
    else this.skip({ status: 'failed', stopReason: messageOf(thrown), failureClass: failureClassOf(thrown) })
  }

  /** Gives the slot back, unless the executor has been called. */
  skip(settlement: Settlement = { status: 'completed' }): void {
    if (this.hasBegun) return
    this.#supervisor.observeTerminal(this.id, settlement)
    this.#work.resolve(undefined)
    this.#release.resolve()
  }

  async #start(sink: TaskSink): Promise<void> {
    const { signal } = sink
    onAbort(signal, () => this.#onStop(signal))
    const work = await this.#work.promise
    try {
      if (!signal.aborted) await work?.(signal)
      await this.#wrapUp(sink, { status: signal.aborted ? 'killed' : 'completed' })
    } catch (thrown) {
      const settlement = settlementFor(thrown, signal)
      if (settlement.status === 'failed') settlement.failureClass ??= failureClassOf(thrown)
      // A cancel breaks what the executor was doing, and that is no failure.
      await this.#wrapUp(sink, this.#isCanceled ? { status: 'killed' } : settlement)
      // The client gets only the text. This gives the error itself to the `warning` listeners.
      throw thrown
    }
  }

  async #wrapUp(sink: TaskSink, settlement: Settlement): Promise<void> {
    this.#hasReturned = true
    this.#gate?.shut()
    this.#supervisor.observeTerminal(this.id, settlement)
    // A stop has reached the commands by itself, and `#onStop` waits for them.
    if (!sink.signal.aborted) await this.#supervisor.stopChildren(this.id, { reason: 'The turn ended' })
    await sink.settle(settlement)
    if (!sink.signal.aborted) this.#cleared.resolve(true)
  }

  #onStop(signal: AbortSignal): void {
    this.#work.resolve(undefined)
    if ((signal.reason as { stopCause?: StopCause } | undefined)?.stopCause === 'deadline') {
      // The verdict does not wait for the executor, and nothing that it says now can change it.
      this.#gate?.shut()
      this.#supervisor.observeTerminal(this.id, { status: 'killed' })
    }
    // Joins the stop that is under way.
    void this.#supervisor.stop(this.id).then(() => this.#cleared.resolve(this.#hasReturned))
  }

  #controls(signal: AbortSignal): Turn {
    const asChild = <Options>(options: Options): Options & { parentId: string } => {
      if (this.#hasReturned)
        throw new SupervisorError('The turn is over, and starts no commands', { code: 'NOT_RUNNING' })
      return { ...options, parentId: this.id }
    }
    return {
      taskId: this.id,
      signal,
      run: async (command, options) => this.#supervisor.run(command, asChild(options)),
      spawn: async (command, options) => this.#supervisor.spawn(command, asChild(options)),
    }
  }
}

/** Most of the protocol's own errors blame the request. */
function failureClassOf(thrown: unknown): 'invalid-request' | 'internal' {
  const blamesRequest =
    thrown instanceof errors.A2AError && !['INTERNAL_ERROR', 'INVALID_AGENT_RESPONSE'].includes(thrown.reason)
  return blamesRequest ? 'invalid-request' : 'internal'
}

function deferred<T>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve!: (value: T) => void
  return { promise: new Promise<T>((settle) => (resolve = settle)), resolve }
}
