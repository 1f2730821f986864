/** The line to the addon: requests go down, and notices come back in order. */

import { messageOf, SupervisorError } from '../errors'
import { onAbort } from './abort'
import { native } from './addon'
import { pin } from './pin'
import type { Admitted, Calls, Core, Failure, Payload, Questions, Reply, TaskNotice } from './protocol'
import { real, startTimer } from './timers'

export interface Asking<Answer> {
  bytes?: Uint8Array
  /** When to tell Rust that the time is up. What that means is for Rust to say. */
  timeoutMs?: number
  /** Rejects with its reason. */
  signal?: AbortSignal
  /** Called before any notice of the new task is handed out. */
  onAdmitted?: (admitted: Admitted) => void
  /** Gives the answer, or `undefined` to be sent more lines. */
  onLines?: (text: string, cursors: number[]) => Answer | undefined
}

interface Pending {
  resolve(value: unknown, payload: Payload): void
  reject(error: unknown): void
  onLines?: Asking<unknown>['onLines']
}

export function toError({ message, ...options }: Failure): SupervisorError {
  return new SupervisorError(message, options)
}

export class Channel {
  readonly #core: Core
  readonly #receive: (notice: TaskNotice, payload: Payload) => void
  readonly #pending = new Map<number, Pending>()
  #lastTicket = 0
  #isDraining = false
  #mustDrainAgain = false

  constructor(options: object, receive: (notice: TaskNotice, payload: Payload) => void) {
    const { addon, keeperPath } = native()
    this.#receive = receive
    this.#core = new addon.Core(encode({ keeperPath, ...options }), Channel.#waker(new WeakRef(this)))
  }

  /** Weak, so that a supervisor which has been dropped can be collected. */
  static #waker(channel: WeakRef<Channel>): () => void {
    // Node runs up to a thousand wake-ups back to back. Through an immediate, timers and I/O get
    // their turn between any two deliveries.
    return () => {
      real.setImmediate(() => channel.deref()?.drain())
    }
  }

  /** A request that hands out no notices. If it changes anything, `drain` must follow. */
  send<Name extends keyof Calls>(name: Name, request: Calls[Name][0], bytes?: Uint8Array): Calls[Name][1] {
    return this.#call(name, request, bytes) as Calls[Name][1]
  }

  /** A request whose effects have happened by the time it returns. */
  tell<Name extends keyof Calls>(name: Name, request: Calls[Name][0], bytes?: Uint8Array): Calls[Name][1] {
    const answer = this.send(name, request, bytes)
    this.drain()
    return answer
  }

  ask<Name extends keyof Questions>(
    name: Name,
    request: Questions[Name][0],
    asking: Asking<Questions[Name][1]> = {},
  ): Promise<[answer: Questions[Name][1], payload: Payload]> {
    const { bytes, timeoutMs, signal, onAdmitted, onLines } = asking
    const ticket = ++this.#lastTicket
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw signal.reason
      const admitted = this.#call(name, { ticket, ...request }, bytes) as Admitted | null
      if (admitted !== null) onAdmitted?.(admitted)

      const stopTimer = timeoutMs ? startTimer(timeoutMs, () => this.tell('expire', { ticket })) : undefined
      const stopWatching = signal && onAbort(signal, () => this.#withdraw(ticket)?.reject(signal.reason))
      const finish = (): void => {
        stopTimer?.()
        stopWatching?.()
        this.#pending.delete(ticket)
        pin(this, this.#pending.size > 0)
      }
      this.#pending.set(ticket, {
        resolve(value, payload) {
          finish()
          resolve([value as Questions[Name][1], payload])
        },
        reject(error) {
          finish()
          reject(error)
        },
        onLines,
      })
      pin(this, true)
      if (timeoutMs === 0) this.send('expire', { ticket })
      this.drain()
    })
  }

  /** Hands out the waiting notices. What a listener causes is handed out after it has returned. */
  drain(): void {
    this.#mustDrainAgain = true
    if (this.#isDraining) return
    this.#isDraining = true
    // A flood always has more, so a listener that calls back in must not be handed it in this turn.
    let hasHadOutput = false
    try {
      while (this.#mustDrainAgain) {
        this.#mustDrainAgain = false
        const [notices, payloads] = this.#core.take(hasHadOutput)
        hasHadOutput ||= payloads.some((payload) => payload !== null)
        for (const [index, notice] of (JSON.parse(notices) as (TaskNotice | Reply)[]).entries()) {
          const payload = payloads[index] ?? null
          if ('ticket' in notice) this.#answer(notice, payload)
          else this.#receive(notice, payload)
        }
        this.#core.delivered()
      }
    } finally {
      this.#isDraining = false
    }
  }

  #answer(reply: Reply, payload: Payload): void {
    const pending = this.#pending.get(reply.ticket)
    if (reply.type === 'resolve') pending?.resolve(reply.value, payload)
    else if (reply.type === 'reject') pending?.reject(toError(reply.error))
    else if (pending !== undefined)
      this.#offerLines(reply.ticket, () => pending.onLines?.(String(payload), reply.cursors))
  }

  #offerLines(ticket: number, search: () => unknown): void {
    try {
      const found = search()
      if (found === undefined) this.send('moreLines', { ticket })
      else this.#withdraw(ticket)?.resolve(found, null)
    } catch (error) {
      this.#withdraw(ticket)?.reject(error)
    }
  }

  #withdraw(ticket: number): Pending | undefined {
    this.send('cancel', { ticket })
    return this.#pending.get(ticket)
  }

  #call(name: string, request: object, bytes: Uint8Array | undefined): unknown {
    let answer: { Ok: unknown } | { Err: Failure }
    try {
      answer = JSON.parse(this.#core.call(encode({ [name]: request }), Date.now(), performance.now(), bytes))
    } catch (cause) {
      throw new SupervisorError(messageOf(cause), { code: 'INTERNAL', cause })
    }
    if ('Err' in answer) throw toError(answer.Err)
    return answer.Ok
  }
}

/** Rust's strings cannot hold half a surrogate pair, so one becomes U+FFFD, as it does in Node. */
function encode(request: object): string {
  const json = JSON.stringify(request)
  if (!json.includes('\\ud')) return json
  return JSON.stringify(request, (_, value: unknown) => (typeof value === 'string' ? value.toWellFormed() : value))
}
