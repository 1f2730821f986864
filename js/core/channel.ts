/** The connection to the addon: requests go down, and notices come back in order. */

import { messageOf, SupervisorError } from '../errors'
import { onAbort } from './abort'
import { findHolder, native } from './addon'
import type { Answer, Deferred, Failure, Immediate, Notice, SupervisorOptions } from './boundary'
import type { Core, Payload } from './protocol'
import { retain } from './retain'
import { real, startTimer } from './timers'
import type { WrapHook } from './wrap'

export interface RequestOptions<Name extends keyof Deferred, Found = never> {
  bytes?: Uint8Array
  /** When to tell Rust that the time is up. What that means is for Rust to say. */
  timeoutMs?: number
  /** Rejects with its reason. */
  signal?: AbortSignal
  /** Gets what Rust gives at once, such as a new task's key, before any notice is handed out. */
  onAccepted?: (value: NonNullable<Deferred[Name]['now']>) => void
  wrap?: WrapHook
  /** Gives the answer, or `undefined` to be sent more lines. */
  onLines?: (text: string, cursors: number[]) => Found | undefined
}

interface Pending {
  resolve(value: unknown, payload: Payload): void
  reject(error: unknown): void
  wrap?: WrapHook
  onLines?: (text: string, cursors: number[]) => unknown
}

/** Takes every notice that is not the answer to a request. */
type Receive = (notice: Exclude<Notice, Answer>, payload: Payload) => void

export function toError({ message, ...options }: Failure, thrown?: { cause: unknown }): SupervisorError {
  return new SupervisorError(message, { ...options, ...thrown })
}

export class Channel {
  readonly #core: Core
  readonly #receive: Receive
  readonly #pending = new Map<number, Pending>()
  #lastTicket = 0
  #hasHostedTasks = false
  #isDraining = false
  #mustDrainAgain = false

  constructor(options: SupervisorOptions, receive: Receive) {
    const { addon, keeperPath, holderPath } = native()
    this.#receive = receive
    this.#core = new addon.Core(
      encode({ keeperPath, holderPath: findHolder(holderPath, options.keeperPath), ...options }),
      Channel.#waker(new WeakRef(this)),
    )
  }

  /** Weak, so that a supervisor which has been dropped can be collected. */
  static #waker(channel: WeakRef<Channel>): () => void {
    // Node runs up to a thousand wake-ups back to back. Through an immediate, timers and I/O get
    // their turn between any two deliveries.
    return () => {
      real.setImmediate(() => channel.deref()?.drain())
    }
  }

  /** An immediate request that hands out no notices. If it changes anything, `drain` must follow. */
  send<Name extends keyof Immediate>(
    name: Name,
    values: Immediate[Name]['arguments'],
    bytes?: Uint8Array,
  ): Immediate[Name]['answer'] {
    return this.#invoke(name, values, undefined, bytes) as Immediate[Name]['answer']
  }

  /** An immediate request whose effects have happened by the time it returns. */
  call<Name extends keyof Immediate>(
    name: Name,
    values: Immediate[Name]['arguments'],
    bytes?: Uint8Array,
  ): Immediate[Name]['answer'] {
    const answer = this.send(name, values, bytes)
    this.drain()
    return answer
  }

  /** A request that is answered later, by a notice. */
  request<Name extends keyof Deferred, Found = never>(
    name: Name,
    values: Deferred[Name]['arguments'],
    options: RequestOptions<Name, Found> = {},
  ): Promise<[answer: Deferred[Name]['answer'] | NoInfer<Found>, payload: Payload]> {
    try {
      return this.begin(name, values, options)[1]
    } catch (error) {
      return Promise.reject(error)
    }
  }

  /** As `request`, but it throws if Rust refuses at once, and also gives what Rust gives at once. */
  begin<Name extends keyof Deferred, Found = never>(
    name: Name,
    values: Deferred[Name]['arguments'],
    options: RequestOptions<Name, Found> = {},
  ): [Deferred[Name]['now'], Promise<[answer: Deferred[Name]['answer'] | NoInfer<Found>, payload: Payload]>] {
    const { bytes, timeoutMs, signal, onAccepted, onLines, wrap } = options
    const ticket = ++this.#lastTicket
    if (signal?.aborted) throw signal.reason
    const now = this.#invoke(name, values, ticket, bytes) as Deferred[Name]['now']
    if (now !== null) onAccepted?.(now)
    const answered = new Promise<[Deferred[Name]['answer'] | Found, Payload]>((resolve, reject) => {
      const stopTimer = timeoutMs ? startTimer(timeoutMs, () => this.call('expire', { ticket })) : undefined
      const stopWatching = signal && onAbort(signal, () => this.#cancel(ticket)?.reject(signal.reason))
      const finish = (): void => {
        stopTimer?.()
        stopWatching?.()
        this.#pending.delete(ticket)
        retain(this, this.#pending.size > 0)
      }
      this.#pending.set(ticket, {
        resolve(value, payload) {
          finish()
          resolve([value as Deferred[Name]['answer'] | Found, payload])
        },
        reject(error) {
          finish()
          reject(error)
        },
        onLines,
        wrap,
      })
      retain(this, true)
      if (timeoutMs === 0) this.send('expire', { ticket })
      this.drain()
    })
    return [now, answered]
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
        for (const [index, notice] of (JSON.parse(notices) as Notice[]).entries()) {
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

  #answer(reply: Answer, payload: Payload): void {
    const pending = this.#pending.get(reply.ticket)
    if (reply.type === 'resolve') pending?.resolve(reply.value, payload)
    else if (reply.type === 'reject') pending?.reject(toError(reply.error, pending.wrap?.thrown))
    else if (reply.type === 'wrap') void this.#callWrap(reply, pending?.wrap)
    else if (pending !== undefined)
      this.#offerLines(reply.ticket, () => pending.onLines?.(String(payload), reply.cursors))
  }

  async #callWrap({ id, launch }: Extract<Answer, { type: 'wrap' }>, hook: WrapHook | undefined): Promise<void> {
    this.call('wrapped', { id, outcome: (await hook?.call(launch)) ?? { threw: 'its call has ended' } })
  }

  #offerLines(ticket: number, search: () => unknown): void {
    try {
      const found = search()
      if (found === undefined) this.send('moreLines', { ticket })
      else this.#cancel(ticket)?.resolve(found, null)
    } catch (error) {
      this.#cancel(ticket)?.reject(error)
    }
  }

  #cancel(ticket: number): Pending | undefined {
    this.send('cancel', { ticket })
    return this.#pending.get(ticket)
  }

  #invoke(name: string, values: unknown, ticket: number | undefined, bytes: Uint8Array | undefined): unknown {
    let answer: { Ok: unknown } | { Err: Failure }
    // Only tasks that JavaScript runs go by its clock, and the first use of `performance` takes 3 ms.
    this.#hasHostedTasks ||= name === 'register'
    const awake = this.#hasHostedTasks ? performance.now() : 0
    try {
      answer = JSON.parse(this.#core.call(name, encode(values), ticket, Date.now(), awake, bytes))
    } catch (cause) {
      throw new SupervisorError(messageOf(cause), { code: 'INTERNAL', cause })
    }
    if ('Err' in answer) throw toError(answer.Err)
    return answer.Ok
  }
}

/** Rust's strings cannot hold half a surrogate pair, so one becomes U+FFFD, as it does in Node. */
function encode(request: unknown): string {
  const json = JSON.stringify(request)
  if (!json.includes('\\ud')) return json
  return JSON.stringify(request, (_, value: unknown) => (typeof value === 'string' ? value.toWellFormed() : value))
}
