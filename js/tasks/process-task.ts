import type { Readable } from 'node:stream'
import { onAbort } from '../core/abort'
import * as check from '../core/check'
import { messageOf } from '../errors'
import type { Stream } from '../types/output'
import type { Settlement, Task, TaskInfo, TaskInfoBase, TaskSink } from '../types/task'
import { ProcessOutput } from './process-output'
import { processSinks } from './process-sink'

/**
 * A process that something else started: `child_process`, SSH, a container. Its `cleanup` speaks
 * of that one process, since its descendants are out of sight. Ids begin `bash-`.
 */
export class ProcessTask implements Task {
  readonly idPrefix: string = 'bash'
  readonly kind: Task['kind'] = 'process'
  readonly description: string
  declare readonly timeoutMs?: number
  onDetach?(): void

  readonly #process: ConstructorParameters<typeof ProcessTask>[0]
  readonly #command: string
  readonly #onOutput?: (stream: Stream, text: string) => void
  readonly #release?: () => void
  #exitCode: number | null = null
  #hasExited = false
  #supervised?: Promise<void>

  /** `release` is called once, when the process has been disposed of. */
  constructor(
    process: {
      readonly pid: number
      readonly exitCode: number | null
      readonly stdout: Readable
      readonly stderr: Readable
      wait(): Promise<number>
      kill(signal?: NodeJS.Signals): Promise<void>
      dispose(): void | Promise<void>
    },
    command: string,
    description: string,
    onOutput?: (stream: Stream, text: string) => void,
    release?: () => void,
  ) {
    check.like('a process with the methods wait and kill', 'wait', 'kill')(process, 'process')
    check.like('a Readable', 'on')(process.stdout, 'process.stdout')
    check.like('a Readable', 'on')(process.stderr, 'process.stderr')
    this.#process = process
    this.#command = command
    this.description = description
    this.#onOutput = onOutput
    this.#release = release
  }

  start(sink: TaskSink): void | Promise<void> {
    this.#supervised = this.#supervise(sink)
    return this.#supervised
  }

  async forceStop?(): Promise<void> {
    // While its last output is being read, its pid may already be another's.
    if (!this.#hasExited) await this.#process.kill('SIGKILL')
    // A signal that was sent is no evidence. The exit is.
    await this.#supervised
  }

  toInfo(base: TaskInfoBase): TaskInfo {
    return { ...base, kind: 'process', command: this.#command, pid: this.#process.pid, exitCode: this.#exitCode }
  }

  async #supervise(sink: TaskSink): Promise<void> {
    const attempt = async (action: () => unknown): Promise<void> => {
      try {
        await action()
      } catch (thrown) {
        processSinks.get(sink)?.warn(thrown)
      }
    }
    const output = new ProcessOutput(this.#process, sink, this.#onOutput)
    const stopWatching = onAbort(sink.signal, () => attempt(() => this.#process.kill('SIGTERM')))
    let settlement: Settlement
    try {
      const exitCode = await this.#process.wait()
      this.#hasExited = true
      stopWatching()
      await output.drain()
      this.#exitCode = exitCode
      settlement =
        output.error === undefined
          ? { status: exitCode === 0 ? 'completed' : 'failed' }
          : { status: 'failed', stopReason: messageOf(output.error) }
    } catch (thrown) {
      // The connection to it may be all that has died.
      stopWatching()
      processSinks.get(sink)?.lose(messageOf(thrown))
      if (processSinks.has(sink)) return
      throw thrown
    } finally {
      // Not awaited: a `dispose` that hangs must not hold the task open.
      void attempt(() => this.#process.dispose()).then(() => attempt(() => this.#release?.()))
    }
    await sink.settle(settlement)
  }
}
