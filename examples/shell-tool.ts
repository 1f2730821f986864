// The shell tools that an agent gives its model. Each takes the model's arguments and returns text.

import type { Supervisor } from 'taskwarden'

export function shellTools(supervisor: Supervisor, { cwd = process.cwd(), maxBytes = 16_000 } = {}) {
  /** How far the model has read each task. */
  const cursors = new Map<string, number>()

  async function report(taskId: string): Promise<string> {
    // The status first: if it says that the task has ended, the text is complete.
    const task = supervisor.getTask(taskId)
    if (task?.kind !== 'process') return `There is no command with the id ${taskId}.`
    const { text, cursor } = await supervisor.read(taskId, { cursor: cursors.get(taskId), maxBytes })
    cursors.set(taskId, cursor)
    const detail = task.stopReason ?? task.signal ?? `exit code ${task.exitCode}`
    const status = task.status === 'running' ? 'still running' : `${task.status}: ${detail}`
    return `${text}${text === '' || text.endsWith('\n') ? '' : '\n'}[${taskId} ${status}]`
  }

  /** Gives what is new, once the command prints a line with `until` in it, ends, or has had `waitMs`. */
  async function output({ taskId, until, waitMs = 5000 }: { taskId: string; until?: string; waitMs?: number }) {
    if (until === undefined) await supervisor.wait(taskId, waitMs)
    else await supervisor.waitForOutput(taskId, until, { cursor: cursors.get(taskId), timeoutMs: waitMs })
    return report(taskId)
  }

  /** A command that takes longer than `waitMs` runs on. One that is to take input needs `terminal`. */
  async function run(call: { command: string; terminal?: boolean; until?: string; waitMs?: number }) {
    const { taskId } = await supervisor.spawn(call.command, { cwd, pty: call.terminal, onOutputLimit: 'truncate' })
    return output({ taskId, until: call.until, waitMs: call.waitMs ?? 60_000 })
  }

  /** Types `keys` on the command's terminal: "\r" is Enter, "\x03" Ctrl-C and "\x04" Ctrl-D. */
  async function input(call: { taskId: string; keys: string; until?: string; waitMs?: number }) {
    await supervisor.write(call.taskId, call.keys)
    return output(call)
  }

  /** Stops the command and all that it started. */
  async function stop({ taskId }: { taskId: string }) {
    await supervisor.stop(taskId, 'Stopped by the model')
    return report(taskId)
  }

  return { run, output, input, stop }
}
