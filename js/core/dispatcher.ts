/** Holds the JavaScript side of each live task, and hands the addon's notices to it and to listeners. */

import { AsyncResource } from 'node:async_hooks'
import type { EventEmitter } from 'node:events'
import { asError } from '../errors'
import type { SupervisorEvents } from '../types/events'
import type { OutputChunk } from '../types/output'
import type { ProcessInfo, Task, TaskInfo, TaskInfoBase } from '../types/task'
import { onAbort } from './abort'
import type { Admitted, Key, Order, SupervisorOptions, TaskNotice, TaskSnapshot } from './boundary'
import { Channel, toError } from './channel'
import { Hosted } from './hosted'
import type { Payload } from './protocol'
import { redactError, redactInfo } from './redact'
import { retain } from './retain'

export interface Hooks {
  task?: Task
  signal?: AbortSignal
  onStart?: (task: ProcessInfo) => unknown
  onOutput?: (chunk: OutputChunk) => unknown
  onEnd?: (task: ProcessInfo) => unknown
  onCloseInput?: () => unknown
}

interface Attachment extends Hooks {
  /** The async context of the call that started the task. */
  context: AsyncResource
  hosted?: Hosted
  hasSecrets: boolean
  stopWatchingSignal?: () => void
}

export class Dispatcher {
  readonly channel: Channel
  readonly #emitter: EventEmitter
  readonly #attached = new Map<Key, Attachment>()
  readonly #context = new AsyncResource('taskwarden.Supervisor')
  #listensToOutput = false
  #isWarning = false

  constructor(emitter: EventEmitter<SupervisorEvents>, options: SupervisorOptions) {
    this.#emitter = emitter as EventEmitter
    this.channel = new Channel(options, (notice, payload) => this.#receiveInContext(notice, payload))
  }

  attach(admitted: Admitted, hooks: Hooks): void {
    const { key, taskId, hasSecrets } = admitted
    const { task, signal } = hooks
    const hosted = task && new Hosted(task, admitted, this.channel, signal, (thrown) => this.warn(thrown, taskId))
    // One that has fired already was part of the request.
    const stopWatchingSignal =
      signal?.aborted === false
        ? onAbort(signal, () => this.channel.call('report', { key, event: 'abort' }))
        : undefined
    this.#attached.set(key, {
      ...hooks,
      context: new AsyncResource('taskwarden.Task'),
      hosted,
      hasSecrets,
      stopWatchingSignal,
    })
    retain(this, true)
    void hosted?.run()
  }

  /** No output crosses from Rust unless somebody listens. */
  listenToOutput(listens: boolean): void {
    if (listens !== this.#listensToOutput) this.channel.send('listen', listens)
    this.#listensToOutput = listens
  }

  /** The one place where a `TaskInfo` is made. A live task's own fields come fresh from the task. */
  taskInfo({ key, info, details, ownedElsewhere }: TaskSnapshot): TaskInfo {
    const base: TaskInfoBase = { ...info, stopReason: info.stopReason, ...(ownedElsewhere && { ownedElsewhere }) }
    const { task, hasSecrets } = this.#attached.get(key) ?? {}
    const fresh =
      task &&
      this.#guard(base.taskId, () => {
        const fields = { ...task.toInfo({ ...base }) }
        return hasSecrets ? redactInfo(this.channel, key, fields) : fields
      })
    return { ...base, ...(fresh ?? withInfinity(details)), ...base } as TaskInfo
  }

  /** Any call hands out every task's notices, and its async context must not reach their callbacks. */
  #receiveInContext(notice: Order | TaskNotice, payload: Payload): void {
    const attachment = notice.type === 'warning' ? undefined : this.#attached.get(keyOf(notice))
    const context = attachment?.context ?? this.#context
    context.runInAsyncScope(this.#receive, this, notice, payload)
  }

  #receive(notice: Order | TaskNotice, payload: Payload): void {
    switch (notice.type) {
      case 'arm':
      case 'disarm':
      case 'terminate':
      case 'kill':
        return this.#attached.get(notice.key)?.hosted?.perform(notice)
      case 'closeInput':
        return void this.#attached.get(notice.key)?.onCloseInput?.()
      case 'describe':
        return this.#describe(notice.task)
      case 'start':
      case 'detach':
      case 'end':
      case 'cleanup':
        return this.#publish(notice.type, notice.task)
      case 'output': {
        const { taskId, stream, cursor, skippedBytes } = notice
        return this.#output(notice.key, { taskId, stream, text: String(payload), cursor, skippedBytes })
      }
      case 'warning':
        return this.warn(toError(notice.error), notice.taskId ?? undefined)
      case 'takenUp':
        return this.attach(notice, {})
      case 'dispose':
        this.#attached.get(notice.key)?.stopWatchingSignal?.()
        this.#attached.delete(notice.key)
        return retain(this, this.#attached.size > 0)
    }
  }

  #describe(snapshot: TaskSnapshot): void {
    const { key, info } = snapshot
    this.channel.call('described', {
      key,
      info: this.#guard(info.taskId, () => JSON.stringify(this.taskInfo(snapshot))),
    })
  }

  #publish(event: 'start' | 'detach' | 'end' | 'cleanup', snapshot: TaskSnapshot): void {
    const attachment = this.#attached.get(snapshot.key)
    const task = this.taskInfo(snapshot)
    if (task.detached || event === 'end') attachment?.stopWatchingSignal?.()
    if (event === 'start') this.#guard(task.taskId, () => attachment?.onStart?.(task as ProcessInfo))
    if (event === 'detach') this.#guard(task.taskId, () => attachment?.task?.onDetach?.())
    this.#emit(event, task)
    if (event === 'end') attachment?.onEnd?.(task as ProcessInfo)
  }

  #output(key: Key, chunk: OutputChunk): void {
    this.#guard(chunk.taskId, () => this.#attached.get(key)?.onOutput?.(chunk))
    this.#emit('output', chunk)
    this.listenToOutput(this.#emitter.listenerCount('output') > 0)
  }

  /** Unlike `emit`, this goes on to the next listener when one throws. */
  #emit(event: Exclude<keyof SupervisorEvents, 'warning'>, value: { taskId: string }): void {
    for (const listener of this.#emitter.rawListeners(event)) {
      this.#guard(value.taskId, () => listener.call(this.#emitter, value))
    }
  }

  warn(thrown: unknown, taskId: string | undefined): void {
    // What a listener to warnings throws, or causes by looking at the task, has nowhere left to go.
    if (this.#isWarning) return
    this.#isWarning = true
    for (const listener of this.#emitter.rawListeners('warning')) {
      guard(
        () => listener.call(this.#emitter, redactError(this.channel, taskId ?? '', asError(thrown)), taskId),
        () => {},
      )
    }
    this.#isWarning = false
  }

  #guard<T>(taskId: string, usersCode: () => T): T | undefined {
    return guard(usersCode, (thrown) => this.warn(thrown, taskId))
  }
}

/** JSON has no `Infinity`, so it crosses as the largest safe integer. */
function withInfinity(details: { outliveHostMs?: number }): object {
  return details.outliveHostMs === Number.MAX_SAFE_INTEGER ? { ...details, outliveHostMs: Infinity } : details
}

function keyOf(notice: { key: Key } | { task: TaskSnapshot }): Key {
  return 'key' in notice ? notice.key : notice.task.key
}

function guard<T>(usersCode: () => T, onThrow: (thrown: unknown) => void): T | undefined {
  try {
    const result = usersCode()
    if (result instanceof Promise) result.catch(onThrow)
    return result
  } catch (thrown) {
    onThrow(thrown)
    return undefined
  }
}
