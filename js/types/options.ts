import type { OutputChunk, OutputPage, ReadOptions, TerminalSize } from './output'
import type { ForegroundRelease, ProcessInfo } from './task'

export interface SupervisorOptions {
  /** The folder for records and logs. Without one, nothing outlasts the host, which is this Node.js process. */
  stateDir?: string
  /** Applies to tasks that are started in the background. Default: no limit. */
  maxRunningTasks?: number
  /** The default for each command. */
  maxMemoryBytes?: number
  /** The default for each command. */
  maxProcesses?: number
  /** Limits by pool name. `*` applies to each pool that is not listed. */
  pools?: Record<string, { maxRunningTasks?: number; timeoutMs?: number }>
  /** The deadline of a task that gets none from its options or its pool. */
  timeoutMs?: number
  /** How long a task has between being asked to stop and being killed. Default 5000. */
  killGracePeriodMs?: number
  maxOutputBytes?: number
  onOutputLimit?: 'stop' | 'truncate'
  /** Secrets to keep out of every task, as its own `redact` does. */
  redact?: readonly string[]
  /** When finished tasks are dropped. Defaults: beyond 1000 tasks, 7 days or 1 GiB. */
  retention?: { maxFinishedTasks?: number; maxAgeMs?: number; maxDiskBytes?: number }
  /** The path of `taskwarden-keeper`, if it does not lie beside the addon. */
  keeperPath?: string
}

/** A line for the shell, or a program and its arguments, which no shell sees. */
export type Command = string | readonly string[]

export interface TaskOptions {
  /** Any text that no running task has. Default: a prefix and 8 random characters. */
  taskId?: string
  /** Any text. If it is a task's id, stopping that task or its timing out stops this one. */
  parentId?: string
  /** Which of the supervisor's `pools` it counts in. */
  pool?: string
  /** Whether it starts in the background. Default true. */
  detached?: boolean
  /** Stops the task, as long as it is in the foreground. */
  signal?: AbortSignal
  /** The deadline. 0 means none. */
  timeoutMs?: number
  /** At the deadline, move to the background instead of stopping. */
  autoBackgroundOnTimeout?: boolean
  /** Replaces the deadline when the task moves to the background, and counts from then. */
  detachTimeoutMs?: number
  /** How long the task may go without output, a `touch` or a tool event. */
  idleTimeoutMs?: number
  /** The same between `beginTool` and `endTool`; 0 means for ever. Default: `idleTimeoutMs`. */
  toolTimeoutMs?: number
  killGracePeriodMs?: number
  /** The cap on a process's output. Default 16 MiB. */
  maxOutputBytes?: number
  /** At the cap, `stop` the task (default), or `truncate`: keep the start and the newest output. */
  onOutputLimit?: 'stop' | 'truncate'
  /** For `isToolAllowed`. A task never gets a tool that an ancestor lacks. */
  allowedTools?: readonly string[]
  /**
   * Secrets of 6 bytes or more. Each becomes `[redacted]` before anything is stored or delivered: in output,
   * in the task's info and in errors. The command gets the real text. Child tasks have them too.
   */
  redact?: readonly string[]
  /** Any JSON, kept with the task. */
  metadata?: unknown
}

export interface SpawnOptions extends TaskOptions {
  /** Default: the command. */
  description?: string
  /** A path or a `file:` URL. Default: the host's cwd. */
  cwd?: string | URL
  /** Applied last, over `process.env` and the preset. `undefined` removes a variable. */
  env?: Record<string, string | undefined>
  /** Whether to start from `process.env`. Default true. */
  inheritEnv?: boolean
  /** `non-interactive`, the default without `pty`, turns off pagers, editors, colour and git's prompts. */
  envPreset?: 'non-interactive' | 'none'
  /** Runs a command that is a string. Default: bash, or else sh; on Windows, cmd.exe. */
  shell?: string
  /** `pipe` lets you `write`. With `ignore` (default) the command reads the null device. */
  stdin?: 'ignore' | 'pipe'
  /** The whole of stdin. */
  input?: string | Uint8Array
  /** Runs the command on a terminal, of 80 by 24 unless a size is given. */
  pty?: boolean | TerminalSize
  /** Sends stderr down stdout's pipe, which keeps the exact order of the two. */
  mergeStderr?: boolean
  /** A WHATWG label, such as `gbk`. Default: UTF-8, or what a leading byte order mark says. */
  encoding?: string
  /**
   * What to do with processes that outlive the command. With `keep` (default) the task ends and
   * they run on, captured, until `stop`, `close` or the end of the host.
   */
  leftovers?: 'keep' | 'stop'
  /**
   * Lets the task run on for this long after its host has closed, exited or been killed, until another
   * supervisor's `reconcile` takes it up. After that it is stopped, with the `stopCause` 'shutdown'. It
   * needs `stateDir`, applies only in the background, and may be `Infinity`. Default 0: it goes with the host.
   */
  outliveHostMs?: number
  /**
   * Stops the tree, leftovers included, once it is seen to use more: `killed`, with the `stopCause`
   * 'memory-limit'. It is measured at intervals, so the tree gets somewhat past it. Default: no limit.
   */
  maxMemoryBytes?: number
  /** The same for the number of live processes, with the `stopCause` 'process-limit'. */
  maxProcesses?: number
  /** Output as it comes, in batches. What a slow listener misses can still be `read`. */
  onOutput?: (chunk: OutputChunk) => void
  /**
   * Changes the launch, to run the command in a sandbox. If it throws, nothing runs, and the call rejects
   * with `SPAWN_FAILED` and that error as its `cause`. The task's `command` is still the one that was given.
   */
  wrap?: (launch: {
    argv: string[]
    env: Record<string, string>
    cwd: string
  }) => WrappedLaunch | Promise<WrappedLaunch>
}

export interface WrappedLaunch {
  argv: readonly string[]
  /** The whole environment. Default: the one that `wrap` was given. */
  env?: Record<string, string | undefined>
}

export interface RunOptions extends Omit<SpawnOptions, 'detached'> {
  onStart?: (task: ProcessInfo) => void
  /** How to read the result's `output`. */
  read?: Omit<ReadOptions, 'cursor'>
}

export interface RunResult extends ProcessInfo, Omit<OutputPage, 'text'> {
  release: ForegroundRelease
  output: string
}

export interface AdoptOptions extends TaskOptions {
  parentId: string
  description?: string
  /** The parent's tool call that started the process. It stays in flight until that is gone. */
  callId?: string
}

export interface CloseOptions {
  reason?: string
  /** How long tasks get to finish by themselves before they are stopped. Default 0. */
  completionMs?: number
  /** The time for stopping all of them. The grace is cut short to fit. Default 10 000. */
  budgetMs?: number
}
