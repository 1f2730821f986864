/** What each tool does, on one shell. */

import { SupervisorError } from '../errors'
import type { ProcessInfo, Shell, SpawnOptions, Supervisor } from '../index'
import { type Command, Commands, markFor } from './commands'
import type { InputOf } from './definitions'
import { type Excerpt, readLines, search } from './lookup'
import { collectWarnings, takeWarnings } from './warnings'
import { type WaitResult, waitForTurn } from './waiting'
import {
  compose,
  describeCut,
  describeInput,
  describePorts,
  describeTask,
  describeUnanswered,
  shorten,
  size,
  summarize,
  withoutScrolling,
} from './wording'

const RUN_WAIT_MS = 30_000
const BACKGROUND_WAIT_MS = 1000
const WRITE_WAIT_MS = 10_000
/** A command that has printed `until` often ends a moment later, and only then does its `cd` hold. */
const LAST_MOMENT_MS = 100
/** Wide, so that programs do not cut or wrap their lines for a reader who has no such need. */
const TERMINAL = { cols: 200, rows: 50 }
const ENDED_IN_A_LIST = 10
/** Kept back from the output, for a note that can be written only after the output has been read. */
const LATE_NOTE_BYTES = 220

export interface SessionOptions {
  parentId: string
  maxBytes: number
  /** For every command. */
  limits: SpawnOptions
  /** Throws if the command or the keys are refused. */
  approve(tool: 'shell_run' | 'shell_write', text: string, cwd: string): Promise<void>
}

export class Session {
  readonly #supervisor: Supervisor
  readonly #shell: Shell
  readonly #options: SessionOptions
  readonly #commands: Commands
  /** The cwd that the model was last told of. */
  #cwd: string

  constructor(supervisor: Supervisor, shell: Shell, options: SessionOptions) {
    this.#supervisor = supervisor
    this.#shell = shell
    this.#options = options
    this.#commands = new Commands(supervisor, options.parentId)
    this.#cwd = shell.cwd
    collectWarnings(supervisor)
  }

  async run(input: InputOf<'shell_run'>, signal?: AbortSignal): Promise<string> {
    const { command, interactive = false, background = false, until } = input
    await this.#options.approve('shell_run', command, this.#shell.cwd)
    signal?.throwIfAborted()
    const { taskId } = await this.#shell.spawn(command, {
      ...this.#options.limits,
      detached: background,
      pty: interactive && TERMINAL,
      mergeStderr: true,
      onOutputLimit: 'truncate',
      metadata: markFor(interactive),
      signal,
    })
    const waitMs = input.waitMs ?? (background && until === undefined ? BACKGROUND_WAIT_MS : RUN_WAIT_MS)
    try {
      const result = await waitForTurn(this.#supervisor, taskId, { until, cursor: 0, waitMs, forServer: true, signal })
      if (result === 'output') await this.#supervisor.wait(taskId, LAST_MOMENT_MS, signal)
      signal?.throwIfAborted()
      this.#supervisor.detach(taskId)
      return await this.#report(taskId, missed(until, result))
    } catch (error) {
      // Nobody would learn its id. The call ends only when the command is gone.
      if (this.#supervisor.getTask(taskId)?.detached === false) await this.#supervisor.stop(taskId)
      throw error
    }
  }

  async read(input: InputOf<'shell_read'>, signal?: AbortSignal): Promise<string> {
    const { id, until, search: pattern, fromLine: from, lineCount: count } = input
    const waitMs = input.waitMs ?? (until === undefined ? 0 : RUN_WAIT_MS)
    const waiting = { until, cursor: this.#commands.cursor(this.#find(id).taskId), waitMs, forServer: false, signal }
    const notes = missed(until, await waitForTurn(this.#supervisor, id, waiting))
    if (pattern !== undefined) {
      return this.#report(id, notes, (room) => search(this.#supervisor, id, { pattern, from, signal }, room))
    }
    if (from === undefined && count === undefined) return this.#report(id, notes)
    return this.#report(id, notes, (room) => readLines(this.#supervisor, id, { from, count }, room))
  }

  async write(input: InputOf<'shell_write'>, signal?: AbortSignal): Promise<string> {
    const { id, text, until, waitMs = WRITE_WAIT_MS } = input
    const task = this.#find(id)
    if (task.status !== 'running') throw mistake(`Nothing was typed, because it has ended. ${summarize(task)}`)
    if (!task.metadata.shellTools.interactive) {
      throw mistake(`${id} has no terminal. Stop it, and run the command again with interactive: true.`)
    }
    await this.#options.approve('shell_write', text, task.cwd ?? this.#shell.cwd)
    // Only what it prints from now on is a reply.
    const { cursor } = await this.#supervisor.read(id, { keep: 'tail', format: 'raw', maxBytes: 0 })
    await this.#type(id, text, signal)
    const result = await waitForTurn(this.#supervisor, id, { until, cursor, waitMs, forServer: true, signal })
    const lacksEnter = result !== 'ended' && /^\P{Cc}+$/u.test(text)
    return this.#report(id, [
      ...missed(until, result),
      ...(lacksEnter ? ['Enter was not pressed: send \\n for that.'] : []),
    ])
  }

  async stop({ id }: InputOf<'shell_stop'>): Promise<string> {
    if (this.#find(id).ownedElsewhere) throw mistake(`Another window runs ${id}, and only it can stop it.`)
    await this.#supervisor.stop(id, 'stopped by shell_stop')
    return this.#report(id, [])
  }

  async list(): Promise<string> {
    const all = this.#commands.all()
    const isAlive = (task: ProcessInfo): boolean => task.cleanup === 'pending'
    const ended = all.filter((task) => !isAlive(task) && task.detached).slice(-ENDED_IN_A_LIST)
    const listed = [...all.filter(isAlive), ...ended.reverse()]
    const lines = await Promise.all(listed.map((task) => this.#listLine(task)))
    this.#cwd = this.#shell.cwd
    const notes = [`The working directory is ${this.#cwd}`]
    const room = this.#options.maxBytes - size(compose('', notes)) - LATE_NOTE_BYTES
    while (lines.length > 0 && size(lines.join('\n')) > room) lines.pop()
    if (lines.length < listed.length) notes.unshift(`${listed.length - lines.length} more did not fit.`)
    await Promise.all(listed.slice(0, lines.length).map((task) => this.#commands.markTold(task)))
    return this.#withEnds(listed.length === 0 ? 'No command is running.' : lines.join('\n'), notes)
  }

  async #listLine(task: ProcessInfo): Promise<string> {
    const inspection = task.cleanup === 'pending' ? await this.#supervisor.inspect(task.taskId) : undefined
    const leftovers = task.status !== 'running' && task.cleanup === 'pending' && 'with processes left running'
    const doing = inspection ? [describeInput(inspection.input), describePorts(inspection)] : []
    return [summarize(task), leftovers, ...doing].filter(Boolean).join(', ')
  }

  /** Enter is a carriage return on a terminal, and programs that read single keys know no other. */
  async #type(taskId: string, text: string, callerSignal?: AbortSignal): Promise<void> {
    const timeout = AbortSignal.timeout(WRITE_WAIT_MS)
    const signal = callerSignal ? AbortSignal.any([callerSignal, timeout]) : timeout
    await this.#supervisor.write(taskId, text.replaceAll(/\r?\n/g, '\r'), { signal }).catch((error: unknown) => {
      throw timeout.aborted ? mistake(`${taskId} is not reading its input, and took only a part of the text.`) : error
    })
  }

  /** The status, and the output that `excerpt` picks or else all that is new, within the budget. */
  async #report(taskId: string, extra: string[], excerpt?: (room: number) => Promise<Excerpt>): Promise<string> {
    const inspection = await this.#supervisor.inspect(taskId)
    // The status before the output: if it says that the task has ended, the output is complete.
    const task = this.#find(taskId)
    const notes = [describeTask(task, inspection), ...takeWarnings(this.#supervisor, taskId), ...extra]
    if (this.#shell.cwd !== this.#cwd) notes.push(`The working directory is now ${this.#shell.cwd}`)
    const { maxBytes } = this.#options
    // A quarter is left for the ends of other commands, unless there are none.
    const reserve = LATE_NOTE_BYTES + (this.#commands.hasUntoldEnds(taskId) ? maxBytes >> 2 : 0)
    const room = Math.max(0, maxBytes - size(compose('', notes)) - reserve)
    const { text, note } = await (excerpt ?? ((room) => this.#newOutput(task, room)))(room)
    this.#cwd = this.#shell.cwd
    await this.#commands.markTold(task)
    return this.#withEnds(text, note === '' ? notes : notes.toSpliced(1, 0, note))
  }

  async #newOutput(task: Command, maxBytes: number): Promise<Excerpt> {
    const { taskId } = task
    const { interactive } = task.metadata.shellTools
    const page = await this.#supervisor.read(taskId, { cursor: this.#commands.cursor(taskId), maxBytes })
    this.#commands.advance(taskId, page.cursor)
    const text = interactive ? withoutScrolling(page.text) : page.text
    if (page.omittedBytes === 0 || page.binary) return { text, note: interactive ? '' : describeUnanswered(task, text) }
    return { text, note: describeCut((await this.#supervisor.readLines(taskId, { count: 1 })).total) }
  }

  async #withEnds(output: string, notes: string[]): Promise<string> {
    const { maxBytes } = this.#options
    const ends = await this.#commands.takeEnds((ends) => size(compose(output, [...notes, ...ends])) <= maxBytes)
    return compose(output, [...notes, ...ends])
  }

  #find(taskId: string): Command {
    const task = this.#commands.find(taskId)
    if (task === undefined)
      throw mistake(`There is no command with the id ${JSON.stringify(taskId)}. shell_list gives the ids.`)
    return task
  }
}

function missed(until: string | undefined, result: WaitResult): string[] {
  const isMissed = until !== undefined && until !== '' && result !== 'output'
  return isMissed ? [`No new line contained ${JSON.stringify(shorten(until, 80))}.`] : []
}

function mistake(message: string): SupervisorError {
  return new SupervisorError(message, { code: 'INVALID_ARGUMENT' })
}
