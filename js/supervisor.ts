import { EventEmitter } from 'node:events'
import { resolve } from 'node:path'
import { ABORTED_BY_USER } from './cancellation'
import * as argument from './core/arguments'
import type { Channel } from './core/channel'
import * as check from './core/check'
import { Dispatcher } from './core/dispatcher'
import { launch } from './core/launch'
import { firstMatch } from './core/match'
import type { Page, View } from './core/protocol'
import type { SupervisorEvents } from './types/events'
import type {
  AdoptOptions,
  CloseOptions,
  Command,
  RunOptions,
  RunResult,
  SpawnOptions,
  SupervisorOptions,
  TaskOptions,
} from './types/options'
import type { OutputPage, OutputSnapshot, ReadOptions, TerminalSize } from './types/output'
import type { CloseReport, ForegroundRelease, ProcessInfo, Settlement, Task, TaskInfo } from './types/task'

const WAIT_MS = 30_000

/**
 * Runs commands, subagents and async functions as tasks, and answers for their end.
 *
 * Tasks are addressed by id. An unknown id gives `undefined` or empty output. A task that fails is
 * a result: only a call that cannot be carried out throws, or rejects, with a `SupervisorError`.
 * Durations are milliseconds of awake time, of any size.
 */
export class Supervisor extends EventEmitter<SupervisorEvents> {
  readonly #dispatcher: Dispatcher
  readonly #channel: Channel
  #closed?: Promise<CloseReport>

  static {
    // Every way to add a listener leads through these. A `newListener` hook would do the same,
    // until somebody called `removeAllListeners`.
    for (const method of ['on', 'addListener', 'prependListener'] as const) {
      function add(this: Supervisor, event: string, listener: () => void): Supervisor {
        EventEmitter.prototype[method].call(this, event, listener)
        if (event === 'output') this.#dispatcher.listenToOutput(true)
        return this
      }
      Object.defineProperty(this.prototype, method, { value: add, writable: true, configurable: true })
    }
  }

  constructor(options?: SupervisorOptions) {
    super()
    const checked = argument.supervisorOptions(options, 'options')
    // Resolved now, so that a later `process.chdir` moves nothing.
    for (const path of ['stateDir', 'keeperPath'] as const) {
      if (checked[path] !== undefined) checked[path] = resolve(checked[path])
    }
    this.#dispatcher = new Dispatcher(this, checked)
    this.#channel = this.#dispatcher.channel
  }

  // Start

  /** Runs a command in the foreground, until it ends or moves to the background. */
  async run(command: Command, options?: RunOptions): Promise<RunResult> {
    const checked = { read: {}, ...argument.runOptions(options, 'options'), detached: false }
    const [answer, text] = await launch(this.#dispatcher, command, checked)
    const [view, release, page] = answer as [View, ForegroundRelease, Page]
    return { ...(this.#snapshot(view) as ProcessInfo), ...page, release, output: String(text) }
  }

  /** Starts a command, by default in the background, and resolves when it has a pid. */
  async spawn(command: Command, options?: SpawnOptions): Promise<ProcessInfo> {
    const [view] = await launch(this.#dispatcher, command, argument.spawnOptions(options, 'options'))
    return this.#snapshot(view as View) as ProcessInfo
  }

  /** Supervises work that JavaScript runs, and returns its id. `task.start` is called in a microtask. */
  registerTask(task: Task, options?: TaskOptions): string {
    const { idPrefix, kind, ...own } = argument.task(task)
    const { signal, ...given } = argument.taskOptions(options, 'options')
    const admitted = this.#channel.send('register', {
      idPrefix,
      kind,
      task: { ...own, ...given, aborted: signal?.aborted },
    })
    this.#dispatcher.attach(admitted, { task, signal })
    this.#channel.drain()
    return admitted.taskId
  }

  /**
   * Makes a child task of a process that the task `parentId` started, with its descendants and any
   * group that it leads. Unless descent is proved it rejects with `NOT_OWNED`, and signals nothing.
   */
  async adopt(pid: number, options: AdoptOptions): Promise<ProcessInfo> {
    const { signal, callId, ...task } = argument.adoptOptions(options, 'options')
    const adoption = { pid: argument.pid(pid, 'pid'), callId, task: { ...task, aborted: signal?.aborted } }
    const [view] = await this.#channel.ask(
      'adopt',
      { adoption },
      { onAdmitted: (admitted) => this.#dispatcher.attach(admitted, { signal }) },
    )
    return this.#snapshot(view) as ProcessInfo
  }

  // Look

  getTask(taskId: string): TaskInfo | undefined {
    return this.#found(this.#channel.send('getTask', named(taskId)))
  }

  /** Running tasks, oldest first. `list(false)` adds finished background tasks and loaded ones. */
  list(activeOnly: boolean = true, limit?: number): TaskInfo[] {
    const request = {
      activeOnly: check.boolean(activeOnly, 'activeOnly'),
      limit: check.optional(check.count)(limit, 'limit'),
    }
    return this.#channel.send('list', request).map((view) => this.#snapshot(view))
  }

  /** The task's processes that are alive now, including leftovers. */
  async processes(taskId: string): Promise<{ pid: number; parentPid: number; command: string }[]> {
    const [processes] = await this.#channel.ask('processes', named(taskId))
    return processes
  }

  // Wait. A timeout or a signal ends the wait, and never the task.

  /** The task once it has ended, or as it is after `timeoutMs` (default 30 000; 0 is at once). */
  async wait(taskId: string, timeoutMs?: number, signal?: AbortSignal): Promise<TaskInfo | undefined> {
    const [view] = await this.#channel.ask('wait', named(taskId), patience(timeoutMs, signal))
    return this.#found(view)
  }

  /** Whichever of these tasks ends first, or `undefined` after `timeoutMs`. */
  async waitAny(taskIds: readonly string[], timeoutMs?: number, signal?: AbortSignal): Promise<TaskInfo | undefined> {
    const request = { taskIds: check.arrayOf(check.string)(taskIds, 'taskIds') }
    const [view] = await this.#channel.ask('waitAny', request, patience(timeoutMs, signal))
    return this.#found(view)
  }

  /** Resolves when the task is no longer in the foreground, and says why. */
  async waitForForegroundRelease(taskId: string): Promise<ForegroundRelease | undefined> {
    const [release] = await this.#channel.ask('waitForRelease', named(taskId))
    return release ?? undefined
  }

  /**
   * The first line of plain text, since `cursor`, that contains the string or matches the RegExp.
   * An unfinished line counts, so this finds prompts.
   */
  async waitForOutput(
    taskId: string,
    pattern: string | RegExp,
    options?: { cursor?: number; timeoutMs?: number; signal?: AbortSignal },
  ): Promise<{ outcome: 'matched'; line: string; cursor: number } | { outcome: 'ended' | 'timeout' }> {
    const { cursor, timeoutMs, signal } = argument.searchOptions(options, 'options')
    const onLines = firstMatch(check.pattern(pattern, 'pattern'))
    const [found] = await this.#channel.ask(
      'follow',
      { ...named(taskId), cursor },
      { ...patience(timeoutMs, signal), onLines },
    )
    return typeof found === 'string' ? { outcome: found } : { outcome: 'matched', ...found }
  }

  // Read

  /** Output for a model: plain text within a budget, cut between characters. */
  async read(taskId: string, options?: ReadOptions): Promise<OutputPage> {
    const request = { ...named(taskId), options: argument.readOptions(options, 'options') }
    const [page, text] = await this.#channel.ask('read', request)
    return { text: String(text ?? ''), ...(page ?? { cursor: options?.cursor ?? 0, omittedBytes: 0, binary: false }) }
  }

  /** The bytes as the task wrote them, from `cursor` on. */
  async readBytes(
    taskId: string,
    options?: Pick<ReadOptions, 'cursor' | 'maxBytes' | 'stream'>,
  ): Promise<{ bytes: Buffer; cursor: number; omittedBytes: number }> {
    const request = { ...named(taskId), options: argument.readBytesOptions(options, 'options') }
    const [page, bytes] = await this.#channel.ask('readBytes', request)
    return page === null
      ? { bytes: Buffer.alloc(0), cursor: options?.cursor ?? 0, omittedBytes: 0 }
      : { bytes: bytes as Buffer, ...page }
  }

  /** All the stored output, escape codes included, or only its last `tail` characters. */
  async readOutput(taskId: string, tail?: number): Promise<string> {
    const [, text] = await this.#channel.ask('readOutput', {
      ...named(taskId),
      tail: check.optional(check.count)(tail, 'tail'),
    })
    return String(text ?? '')
  }

  /** The newest output, with the size of the whole and the path of its log if it has one. */
  async getOutputSnapshot(taskId: string, maxPreviewBytes: number): Promise<OutputSnapshot> {
    const request = { ...named(taskId), maxPreviewBytes: check.count(maxPreviewBytes, 'maxPreviewBytes') }
    const [snapshot, preview] = await this.#channel.ask('outputSnapshot', request)
    const empty = { previewBytes: 0, outputSizeBytes: 0, truncated: false, fullOutputAvailable: false }
    return { preview: String(preview ?? ''), ...(snapshot ?? empty) }
  }

  /** Stores a foreground task under `stateDir` now, without waiting for it to pass 1 MiB. */
  persistOutput(taskId: string): void {
    this.#channel.tell('persistOutput', named(taskId))
  }

  /** The text on the terminal of a `pty` task. */
  async screen(taskId: string): Promise<string> {
    const [text] = await this.#channel.ask('screen', named(taskId))
    return text
  }

  // Steer

  /** Moves the task to the background, where its `signal` no longer stops it. */
  detach(taskId: string): TaskInfo | undefined {
    return this.#found(this.#channel.tell('detach', named(taskId)))
  }

  /** Writes to the command's stdin or terminal, and resolves when the bytes have been taken. */
  async write(taskId: string, data: string | Uint8Array): Promise<void> {
    await this.#channel.ask('write', named(taskId), { bytes: check.bytes(data, 'data') })
  }

  /** Closes stdin once the earlier writes are through. On a terminal, types Ctrl-D. */
  endInput(taskId: string): void {
    this.#channel.tell('endInput', named(taskId))
  }

  resize(taskId: string, size: TerminalSize): void {
    this.#channel.tell('resize', { ...named(taskId), size: argument.terminalSize(size, 'size') })
  }

  /** Signals the command's process group. This is not a stop: nothing follows if it is ignored. */
  sendSignal(taskId: string, signal: NodeJS.Signals): void {
    this.#channel.tell('sendSignal', { ...named(taskId), signal: check.string(signal, 'signal') })
  }

  // Stop: ask, wait out the grace, force, and confirm or give up.

  /**
   * Stops the task with its leftovers and its child tasks, and resolves as soon as they are gone,
   * or have been given up on. The first reason sticks, and a task that has ended keeps its status.
   */
  async stop(taskId: string, reason?: string): Promise<TaskInfo | undefined> {
    const [view] = await this.#channel.ask('stop', { ...named(taskId), ...because(reason) })
    return this.#found(view)
  }

  /** `stop`, with the reason "Aborted by the user". */
  stopByUser(taskId: string): Promise<TaskInfo | undefined> {
    return this.stop(taskId, ABORTED_BY_USER)
  }

  /** Stops every task that is running or has leftovers, and returns them. */
  async stopAll(reason?: string): Promise<TaskInfo[]> {
    const [views] = await this.#channel.ask('stopAll', because(reason))
    return views.map((view) => this.#snapshot(view))
  }

  /** Stops all the descendants of `parentId` within one budget. The parent runs on. */
  async stopChildren(parentId: string, options?: CloseOptions): Promise<CloseReport> {
    const closing = argument.closeOptions(options, 'options')
    const request = { parentId: check.string(parentId, 'parentId'), closing }
    const [report] = await this.#channel.ask('stopChildren', request, { timeoutMs: closing.completionMs })
    return report
  }

  /** Refuses new tasks, and stops the rest within one budget. A second call gets the first one's report. */
  async close(options?: CloseOptions): Promise<CloseReport> {
    const closing = argument.closeOptions(options, 'options')
    this.#closed ??= this.#channel
      .ask('close', { closing }, { timeoutMs: closing.completionMs })
      .then(([report]) => report)
    return this.#closed
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close()
  }

  /** Stops the task, then deletes its record and its output. */
  async remove(taskId: string): Promise<void> {
    await this.#channel.ask('remove', named(taskId))
  }

  // Watch an agent that reports its own progress

  /** Counts as activity, for `idleTimeoutMs` and `toolTimeoutMs`. */
  touch(taskId: string): void {
    this.#channel.tell('touch', named(taskId))
  }

  /** Until `endTool`, silence is measured against `toolTimeoutMs`. */
  beginTool(taskId: string, callId: string): void {
    this.#channel.tell('beginTool', { ...named(taskId), callId: check.string(callId, 'callId') })
  }

  /** A call whose process was adopted stays in flight until that process is gone. */
  endTool(taskId: string, callId: string): void {
    this.#channel.tell('endTool', { ...named(taskId), callId: check.string(callId, 'callId') })
  }

  activity(taskId: string): { toolsInFlight: number; idleMs: number } | undefined {
    return this.#channel.send('activity', named(taskId)) ?? undefined
  }

  /**
   * Ends the task with its own result, now. Its `cleanup` stays `pending` until the work is gone.
   * A deadline or a stop can still clear that away, but cannot change the status.
   */
  observeTerminal(taskId: string, settlement: Settlement): void {
    this.#channel.tell('observeTerminal', {
      ...named(taskId),
      settlement: argument.settlement(settlement, 'settlement'),
    })
  }

  /** Whether the `allowedTools` of the task and of all its ancestors permit it. False for an unknown id. */
  isToolAllowed(taskId: string, tool: string): boolean {
    return this.#channel.send('isToolAllowed', { ...named(taskId), tool: check.string(tool, 'tool') })
  }

  // Tell the parent

  /** The background tasks (of one parent, or all) that have ended. Each is returned once, even across a restart. */
  async takeNotifications(parentId?: string): Promise<{ task: TaskInfo; outputTail: string }[]> {
    const [taken] = await this.#channel.ask('takeNotifications', {
      parentId: check.optional(check.string)(parentId, 'parentId'),
    })
    return taken.map(([view, outputTail]) => ({ task: this.#snapshot(view), outputTail }))
  }

  /** Keeps the task out of `takeNotifications`. */
  async suppressTerminalNotification(taskId: string): Promise<void> {
    await this.#channel.ask('suppressNotification', named(taskId))
  }

  // Restart

  /** Reads the tasks in `stateDir`. With `replace` (default), loaded tasks that have left the disk are forgotten. */
  async loadFromDisk(options?: { replace?: boolean }): Promise<void> {
    await this.#channel.ask('load', argument.loadOptions(options, 'options'))
  }

  /** Marks as `lost`, and returns, the loaded tasks that were running when their supervisor died. */
  async reconcile(): Promise<TaskInfo[]> {
    const [views] = await this.#channel.ask('reconcile', {})
    return views.map((view) => this.#snapshot(view))
  }

  #snapshot(view: View): TaskInfo {
    return this.#dispatcher.snapshot(view)
  }

  #found(view: View | null): TaskInfo | undefined {
    return view === null ? undefined : this.#snapshot(view)
  }
}

function named(taskId: unknown): { taskId: string } {
  return { taskId: check.string(taskId, 'taskId') }
}

function because(reason: unknown): { reason?: string } {
  return { reason: check.optional(check.string)(reason, 'reason') }
}

function patience(timeoutMs: unknown = WAIT_MS, signal?: unknown): { timeoutMs: number; signal?: AbortSignal } {
  return { timeoutMs: check.duration(timeoutMs, 'timeoutMs'), signal: check.optional(check.signal)(signal, 'signal') }
}
