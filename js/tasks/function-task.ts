import * as check from '../core/check'
import type { Task, TaskInfo, TaskInfoBase, TaskSink } from '../types/task'

/** An async function. A string that it returns is added to its output. Ids begin `task-`. */
export class FunctionTask implements Task {
  readonly idPrefix: string = 'task'
  readonly kind: Task['kind'] = 'function'
  readonly description: string
  declare readonly timeoutMs?: number
  onDetach?(): void
  forceStop?(): Promise<void>

  readonly #work: ConstructorParameters<typeof FunctionTask>[1]

  constructor(description: string, work: (sink: Omit<TaskSink, 'settle'>) => Promise<string | void>) {
    check.callback()(work, 'work')
    this.description = description
    this.#work = work
  }

  start(sink: TaskSink): void | Promise<void> {
    return this.#run(sink)
  }

  toInfo(base: TaskInfoBase): TaskInfo {
    return { ...base, kind: 'function' }
  }

  async #run(sink: TaskSink): Promise<void> {
    const result = await this.#work({ signal: sink.signal, appendOutput: (chunk) => sink.appendOutput(chunk) })
    const hasResult = typeof result === 'string'
    if (hasResult) sink.appendOutput(result)
    // To return nothing after being asked to stop is how a function obeys.
    await sink.settle({ status: sink.signal.aborted && !hasResult ? 'killed' : 'completed' })
  }
}
