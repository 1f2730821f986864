/** The supervisor's warnings about commands, kept until an answer passes them on to the model. */

import type { Supervisor } from '../index'

/** Warnings about tasks that no tool reports on are dropped, oldest first. */
const MAX_KEPT = 100

/** One listener for each supervisor, however many sets of tools it has. */
const kept = new WeakMap<Supervisor, { taskId: string; message: string }[]>()

export function collectWarnings(supervisor: Supervisor): void {
  if (kept.has(supervisor)) return
  kept.set(supervisor, [])
  supervisor.on('warning', ({ message }, taskId) => {
    if (taskId !== undefined)
      kept.set(supervisor, [...(kept.get(supervisor) ?? []), { taskId, message }].slice(-MAX_KEPT))
  })
}

export function takeWarnings(supervisor: Supervisor, taskId: string): string[] {
  const all = kept.get(supervisor) ?? []
  kept.set(
    supervisor,
    all.filter((warning) => warning.taskId !== taskId),
  )
  return all.filter((warning) => warning.taskId === taskId).map(({ message }) => message)
}
