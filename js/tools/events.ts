/** Hands a supervisor's events to the command that they are about. */

import type { Supervisor } from '../index'

/** Warnings about tasks that no tool reports on are dropped, oldest first. */
const MAX_WARNINGS = 100

const shared = new WeakMap<Supervisor, Events>()

export class Events {
  #warnings: { taskId: string; message: string }[] = []
  readonly #onEnd = new Map<string, () => void>()

  /** One listener for each supervisor and event, however many sets of tools it has. */
  static of(supervisor: Supervisor): Events {
    const events = shared.get(supervisor) ?? new Events(supervisor)
    shared.set(supervisor, events)
    return events
  }

  private constructor(supervisor: Supervisor) {
    supervisor.on('warning', ({ message }, taskId) => {
      if (taskId !== undefined) this.#warnings = [...this.#warnings, { taskId, message }].slice(-MAX_WARNINGS)
    })
    supervisor.on('end', ({ taskId }) => {
      this.#onEnd.get(taskId)?.()
      this.#onEnd.delete(taskId)
    })
  }

  onEnd(taskId: string, listener: () => void): void {
    this.#onEnd.set(taskId, listener)
  }

  takeWarnings(taskId: string): string[] {
    const taken = this.#warnings.filter((warning) => warning.taskId === taskId)
    this.#warnings = this.#warnings.filter((warning) => warning.taskId !== taskId)
    return taken.map(({ message }) => message)
  }
}
