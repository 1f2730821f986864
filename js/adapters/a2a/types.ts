import type { CloseOptions, CloseReport, Command, ProcessInfo, RunOptions, RunResult, SpawnOptions } from '../../index'
import type { A2ARequestHandler, AgentExecutor, ExecutionEventBus, RequestContext, ServerCallContext } from './sdk'

/** One run of the executor, for one message. */
export interface Turn {
  /** The supervisor's id for the turn, to use as a `parentId`. The A2A task's id is in the request. */
  readonly taskId: string
  /** Fires at a cancel, at the deadline and at shutdown. */
  readonly signal: AbortSignal
  /** `Supervisor.run`, for a command that ends with the turn. */
  run(command: Command, options?: Omit<RunOptions, 'parentId'>): Promise<RunResult>
  /** `Supervisor.spawn`, for a command that ends with the turn. */
  spawn(command: Command, options?: Omit<SpawnOptions, 'parentId'>): Promise<ProcessInfo>
}

export type Execute = (request: RequestContext, bus: ExecutionEventBus, turn: Turn) => Promise<void> | void

export interface ExecutorOptions {
  /** The pool that a call draws on. Default: the tenant that it names, or else `''`. */
  pool?: (context: ServerCallContext) => string | undefined
  /** The deadline of a turn that gets none from its pool or the supervisor. Default one hour; 0 is none. */
  timeoutMs?: number
  /** How long an executor has to return once its signal has fired. Default: the supervisor's. */
  killGracePeriodMs?: number
}

export interface SupervisedExecutor {
  /** Give this to the SDK's request handler. */
  readonly executor: AgentExecutor
  /** Puts admission in front of that handler. Give the result to the transports. */
  wrap(handler: A2ARequestHandler): A2ARequestHandler
  /** Refuses new sends, and stops all turns and their commands within one budget. The supervisor stays open. */
  shutdown(options?: CloseOptions): Promise<CloseReport>
}
