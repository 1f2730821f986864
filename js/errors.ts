import type { FailureClass } from './types/task'

const FAILURE_CLASS_OF: Record<SupervisorError['code'], FailureClass> = {
  INVALID_ARGUMENT: 'invalid-request',
  TASK_LIMIT_EXCEEDED: 'budget-exhausted',
  DUPLICATE_TASK_ID: 'invalid-request',
  SPAWN_FAILED: 'invalid-request',
  NOT_OWNED: 'policy-refusal',
  NOT_RUNNING: 'invalid-request',
  CLOSED: 'transient',
  STORE_FAILED: 'internal',
  NATIVE_UNAVAILABLE: 'internal',
  INTERNAL: 'internal',
}

/** The system is short of something, and the same call may work later. */
const SHORTAGES = new Set(['EAGAIN', 'EMFILE', 'ENFILE', 'ENOMEM', 'ENOSPC'])

/** A call could not be carried out. A task that fails is a result, and never this. */
export class SupervisorError extends Error {
  override readonly name: string = 'SupervisorError'
  readonly code:
    | 'INVALID_ARGUMENT'
    | 'TASK_LIMIT_EXCEEDED'
    | 'DUPLICATE_TASK_ID'
    | 'SPAWN_FAILED'
    | 'NOT_OWNED'
    | 'NOT_RUNNING'
    | 'CLOSED'
    | 'STORE_FAILED'
    | 'NATIVE_UNAVAILABLE'
    | 'INTERNAL'
  /** The system's name for the cause, such as `ENOENT`. */
  declare readonly errno?: string
  /** With `SPAWN_FAILED`: the program or the `cwd` that kept the command from starting. */
  declare readonly path?: string
  readonly failureClass: FailureClass

  constructor(
    message?: string,
    options: { code?: SupervisorError['code']; errno?: string; path?: string; cause?: unknown } = {},
  ) {
    super(message, options)
    const { code = 'INTERNAL', errno, path } = options
    this.code = code
    if (errno !== undefined) this.errno = errno
    if (path !== undefined) this.path = path
    this.failureClass = SHORTAGES.has(errno ?? '') ? 'transient' : FAILURE_CLASS_OF[code]
  }
}

/** Anything can be thrown, and even looking at it can throw. */
export function fieldOf(thrown: unknown, name: string): unknown {
  try {
    return Object(thrown)[name]
  } catch {
    return undefined
  }
}

export function messageOf(thrown: unknown): string {
  const message = fieldOf(thrown, 'message')
  try {
    return typeof message === 'string' ? message : String(thrown)
  } catch {
    return 'An unprintable value was thrown'
  }
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(messageOf(thrown), { cause: thrown })
}
