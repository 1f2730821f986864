/** Whether a command reads its input. */
export interface InputState {
  /**
   * `waiting`: it is blocked on its input and does nothing else. `accepting`: it reads keys while it
   * works, as a dev server does. `unknown`: it is idle, and nothing shows why.
   */
  state: 'waiting' | 'accepting' | 'no' | 'unknown'
  /** `kernel` rests on what each thread is blocked on. `guess` has only the silence, the idle processor and the last line. */
  evidence: 'kernel' | 'guess'
  /** While it is `waiting`, the last line of its output that has any text. */
  prompt?: string
  /** True when it is `waiting` for a line that the terminal will not show, such as a password. */
  hidden?: boolean
}

/** A TCP socket that listens. */
export interface Port {
  port: number
  /** What it is bound to, such as `127.0.0.1` or `::`. */
  address: string
  pid: number
}

/** What a command's whole tree is doing, leftovers included. */
export interface Inspection {
  input: InputState
  /** In order of port. */
  ports: Port[]
  processCount: number
  /** User and system time, with that of the processes that have ended. It can be read after the end. */
  cpuMs: number
  /** A page that processes share counts once. */
  memoryBytes: number
  /** Since the last output, or else since the start. */
  quietMs: number
}

/** Why `waitFor` resolved. */
export type Wake =
  | { reason: 'ended' | 'quiet' | 'timeout' }
  | { reason: 'output'; line: string; cursor: number }
  | { reason: 'input'; input: InputState }
  | { reason: 'idle'; awaiting: 'keys' | 'files' | 'connections' }
  | { reason: 'port'; port: Port }
