/** What crosses to and from the addon. src/binding/request.rs and src/supervisor/outbox.rs are the other side. */

import type { SupervisorError } from '../errors'
import type { OutputPage, OutputSnapshot, ReadOptions, Stream, TerminalSize } from '../types/output'
import type { CloseReport, ForegroundRelease, Settlement, StopCause, TaskInfoBase } from '../types/task'

/** One use of a task id. */
export type Key = number

/** A task at one moment: the fields that every task has, then those of its kind. */
export type View = [key: Key, base: TaskInfoBase, details: object]

export type Payload = string | Buffer | null

export interface Admitted {
  key: Key
  taskId: string
}

export interface Failure {
  code: SupervisorError['code']
  message: string
  errno?: string
}

type Named = { taskId: string }
type Keyed = { key: Key }
export type Page = Omit<OutputPage, 'text'>

/** Requests that are answered at once: the arguments, and the answer. */
export interface Calls {
  register: [{ idPrefix: string; kind: string; task: object }, Admitted]
  getTask: [Named, View | null]
  list: [{ activeOnly: boolean; limit?: number }, View[]]
  activity: [Named, { toolsInFlight: number; idleMs: number } | null]
  isToolAllowed: [Named & { tool: string }, boolean]
  moreLines: [{ ticket: number }, null]
  expire: [{ ticket: number }, null]
  cancel: [{ ticket: number }, null]
  setHostEnv: [[name: string, value: string][], null]
  listen: [{ listens: boolean }, null]
  persistOutput: [Named, null]
  detach: [Named, View | null]
  endInput: [Named, null]
  resize: [Named & { size: TerminalSize }, null]
  sendSignal: [Named & { signal: string }, null]
  abort: [Keyed, null]
  touch: [Named, null]
  beginTool: [Named & { callId: string }, null]
  endTool: [Named & { callId: string }, null]
  observeTerminal: [Named & { settlement: Settlement }, null]
  append: [Keyed & { stream: Stream }, boolean]
  returned: [Keyed, null]
  lost: [Keyed & { reason: string }, null]
  forced: [Keyed, null]
  timerFired: [Keyed & { token: number }, null]
  described: [Keyed & { info?: string }, null]
}

/** Requests that carry a ticket, and are answered by a notice. */
export interface Questions {
  spawn: [{ spawning: object }, View | [View, ForegroundRelease, Page]]
  adopt: [{ adoption: object }, View]
  processes: [Named, { pid: number; parentPid: number; command: string }[]]
  wait: [Named, View | null]
  waitAny: [{ taskIds: string[] }, View | null]
  waitForRelease: [Named, ForegroundRelease | null]
  follow: [Named & { cursor?: number }, 'ended' | 'timeout' | { line: string; cursor: number }]
  read: [Named & { options: ReadOptions }, Page | null]
  readBytes: [Named & { options: ReadOptions }, Omit<Page, 'binary'> | null]
  readOutput: [Named & { tail?: number }, null]
  outputSnapshot: [Named & { maxPreviewBytes: number }, Omit<OutputSnapshot, 'preview'> | null]
  screen: [Named, string]
  write: [Named, null]
  stop: [Named & { reason?: string }, View | null]
  stopAll: [{ reason?: string }, View[]]
  stopChildren: [{ parentId: string; closing: object }, CloseReport]
  close: [{ closing: object }, CloseReport]
  remove: [Named, null]
  takeNotifications: [{ parentId?: string }, [View, string][]]
  suppressNotification: [Named, unknown]
  load: [{ replace?: boolean }, null]
  reconcile: [object, View[]]
  room: [Keyed, null]
  settle: [Keyed & { settlement: Settlement }, boolean]
}

/** What the state machine wants done to a task that JavaScript runs. */
export type Order =
  | { type: 'arm'; key: Key; token: number; after: number }
  | { type: 'disarm'; key: Key; token: number }
  | { type: 'ask'; key: Key; cause: StopCause | null; reason: string | null }
  | { type: 'force'; key: Key }

export type TaskNotice =
  | Order
  | { type: 'describe' | 'start' | 'detach' | 'end' | 'cleanup'; task: View }
  | { type: 'output'; key: Key; taskId: string; stream: Stream; skippedBytes: number }
  | { type: 'warning'; error: Failure; taskId: string | null }
  | { type: 'release'; key: Key }

export type Reply =
  | { type: 'lines'; ticket: number; cursors: number[] }
  | { type: 'resolve'; ticket: number; value: unknown }
  | { type: 'reject'; ticket: number; error: Failure }

export interface Core {
  call(request: string, date: number, awake: number, bytes?: Uint8Array): string
  take(onlyOrders: boolean): [notices: string, payloads: Payload[]]
  delivered(): void
}

export interface Addon {
  version(): string
  Core: new (options: string, wake: () => void) => Core
}
