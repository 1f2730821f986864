/** Carries out the state machine's orders on a task that JavaScript runs, and reports back. */

import { ABORTED_BY_USER, abortError, userCancellationReason } from '../cancellation'
import { settlementFor } from '../tasks/settlement'
import { type ProcessSink, processSinks } from '../tasks/process-sink'
import type { Stream } from '../types/output'
import type { Task, TaskSink } from '../types/task'
import * as argument from './arguments'
import type { Channel } from './channel'
import * as check from './check'
import type { Key, Order } from './protocol'
import { real, startTimer } from './timers'

export class Hosted {
  readonly #controller = new AbortController()
  readonly #timers = new Map<number, () => void>()

  constructor(
    readonly task: Task,
    private readonly key: Key,
    private readonly channel: Channel,
    private readonly callerSignal: AbortSignal | undefined,
    private readonly warn: (thrown: unknown) => void,
  ) {}

  /** Starts the work in a microtask, when the caller has its id. */
  async run(): Promise<void> {
    await Promise.resolve()
    const sink = this.#sink()
    try {
      await this.task.start(sink)
    } catch (thrown) {
      const wasRunning = await sink.settle(settlementFor(thrown, sink.signal))
      if (!wasRunning && !sink.signal.aborted) this.warn(thrown)
      return
    }
    // To have returned before a stop is no answer to that stop.
    const wasAsked = sink.signal.aborted
    await nextTurn()
    if (sink.signal.aborted === wasAsked) this.channel.tell('returned', { key: this.key })
  }

  obey(order: Order): void {
    switch (order.type) {
      case 'arm':
        this.#timers.set(
          order.token,
          startTimer(order.after, () => this.#fire(order.token)),
        )
        break
      case 'disarm':
        this.#timers.get(order.token)?.()
        this.#timers.delete(order.token)
        break
      case 'ask':
        this.#controller.abort(this.#abortReason(order))
        break
      case 'force':
        void this.#force()
        break
    }
  }

  #fire(token: number): void {
    this.#timers.delete(token)
    this.channel.tell('timerFired', { key: this.key, token })
  }

  #abortReason({ cause, reason }: Extract<Order, { type: 'ask' }>): unknown {
    if (cause === 'abort') return this.callerSignal?.reason
    const error = reason === ABORTED_BY_USER ? userCancellationReason() : abortError(reason ?? 'The task was stopped')
    return Object.defineProperty(error, 'stopCause', { value: cause ?? undefined })
  }

  async #force(): Promise<void> {
    try {
      // With no grace, this order can come before `start` has been called.
      await Promise.resolve()
      await this.task.forceStop?.()
    } catch (thrown) {
      this.warn(thrown)
    }
    await nextTurn()
    this.channel.tell('forced', { key: this.key })
  }

  #sink(): TaskSink {
    const { channel, key } = this
    const append = (stream: Stream, bytes: Uint8Array): boolean => channel.tell('append', { key, stream }, bytes)
    const sink: TaskSink = {
      signal: this.#controller.signal,
      appendOutput(chunk) {
        append('stdout', check.bytes(chunk, 'chunk'))
      },
      async settle(settlement) {
        const [wasRunning] = await channel.ask('settle', {
          key,
          settlement: argument.settlement(settlement, 'settlement'),
        })
        return wasRunning === true
      },
    }
    processSinks.set(sink, {
      append: (stream, bytes) => (append(stream, bytes) ? channel.ask('room', { key }) : undefined),
      lose: (reason) => channel.tell('lost', { key, reason }),
      warn: this.warn,
    } satisfies ProcessSink)
    return sink
  }
}

/** Lets a settlement that is only a few promises away get there first. */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => real.setImmediate(resolve))
}
