/** The shape of each argument of the public API. What the values mean, and their defaults, is Rust's. */

import type { Command } from '../types/options'
import type { OutputChunk } from '../types/output'
import type { FailureClass, ProcessInfo, Task } from '../types/task'
import * as check from './check'

const { boolean, count, duration, fields, oneOf, string } = check

export const FAILURE_CLASSES: readonly FailureClass[] = [
  'invalid-request',
  'transient',
  'policy-refusal',
  'budget-exhausted',
  'internal',
]

const limits = {
  timeoutMs: duration,
  killGracePeriodMs: duration,
  maxOutputBytes: count,
  onOutputLimit: oneOf('stop', 'truncate'),
}

const pool = fields({ maxRunningTasks: count, timeoutMs: duration })

export const supervisorOptions = fields({
  ...limits,
  stateDir: check.path,
  maxRunningTasks: count,
  pools: (value, name) => Object.fromEntries(check.entriesOf(check.optional(pool))(value, name)),
  retention: fields({ maxFinishedTasks: count, maxAgeMs: duration, maxDiskBytes: count }),
  keeperPath: check.path,
})

const ofEveryTask = {
  ...limits,
  taskId: string,
  parentId: string,
  pool: string,
  signal: check.signal,
  autoBackgroundOnTimeout: boolean,
  detachTimeoutMs: duration,
  idleTimeoutMs: duration,
  toolTimeoutMs: duration,
  allowedTools: check.arrayOf(string),
  metadata: check.json,
}

export const terminalSize = fields({ cols: check.between(1, 1000), rows: check.between(1, 1000) }, 'cols', 'rows')

const ofEveryCommand = {
  ...ofEveryTask,
  description: string,
  cwd: check.path,
  env: check.entriesOf(check.optional(string)),
  inheritEnv: boolean,
  envPreset: oneOf('non-interactive', 'none'),
  shell: check.path,
  stdin: oneOf('ignore', 'pipe'),
  input: check.bytes,
  pty: (value: unknown, name: string) => (typeof value === 'boolean' ? value : terminalSize(value, name)),
  mergeStderr: boolean,
  encoding: string,
  leftovers: oneOf('keep', 'stop'),
  onOutput: check.callback<[OutputChunk]>(),
}

const ofBytes = { maxBytes: count, stream: oneOf('stdout', 'stderr') }
const ofText = { ...ofBytes, keep: oneOf('ends', 'head', 'tail'), format: oneOf('plain', 'raw') }

export const taskOptions = fields({ ...ofEveryTask, detached: boolean })
export const spawnOptions = fields({ ...ofEveryCommand, detached: boolean })
export const runOptions = fields({ ...ofEveryCommand, onStart: check.callback<[ProcessInfo]>(), read: fields(ofText) })
export const adoptOptions = fields(
  { ...ofEveryTask, detached: boolean, description: string, callId: string },
  'parentId',
)
export const readOptions = fields({ ...ofText, cursor: count })
export const readBytesOptions = fields({ ...ofBytes, cursor: count })
export const searchOptions = fields({ cursor: count, timeoutMs: duration, signal: check.signal })
export const closeOptions = fields({ reason: string, completionMs: duration, budgetMs: duration })
export const loadOptions = fields({ replace: boolean })

export const settlement = fields(
  {
    status: oneOf('completed', 'failed', 'timed_out', 'killed'),
    stopReason: string,
    failureClass: oneOf(...FAILURE_CLASSES),
  },
  'status',
)

export const pid = check.between(1, 2 ** 32 - 1)

export function command(value: unknown): Command {
  if (typeof value === 'string') return value
  return Array.isArray(value)
    ? check.arrayOf(string)(value, 'command')
    : check.invalid('command', 'a string or an array of strings', value)
}

export function task(value: unknown): Pick<Task, 'idPrefix' | 'description' | 'timeoutMs'> & { kind: string } {
  const given = check.anyObject(value, 'task')
  check.callback()(given.start, 'task.start')
  check.callback()(given.toInfo, 'task.toInfo')
  return {
    idPrefix: string(given.idPrefix, 'task.idPrefix'),
    kind: string(given.kind, 'task.kind'),
    description: string(given.description, 'task.description'),
    timeoutMs: check.optional(duration)(given.timeoutMs, 'task.timeoutMs'),
  }
}
