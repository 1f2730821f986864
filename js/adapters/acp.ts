/** `taskwarden/acp`: the terminal methods of an Agent Client Protocol client. */

import { randomUUID } from 'node:crypto'
import { stat } from 'node:fs/promises'
import { isAbsolute } from 'node:path'
import type * as acp from '@agentclientprotocol/sdk' with { 'resolution-mode': 'import' }
import * as check from '../core/check'
import { type Command, type ProcessInfo, type SpawnOptions, type Supervisor, SupervisorError } from '../index'

export interface TerminalHandlers {
  /** Starts the command, and answers without waiting for it. */
  createTerminal(request: acp.CreateTerminalRequest): Promise<acp.CreateTerminalResponse>
  /** The newest output within `outputByteLimit`, and the exit status once there is one. */
  terminalOutput(request: acp.TerminalOutputRequest): Promise<acp.TerminalOutputResponse>
  /** `signal` ends the wait, and not the command. */
  waitForTerminalExit(
    request: acp.WaitForTerminalExitRequest,
    signal?: AbortSignal,
  ): Promise<acp.WaitForTerminalExitResponse>
  /** Stops the command with all its processes. The terminal stays readable. */
  killTerminal(request: acp.KillTerminalRequest): Promise<acp.KillTerminalResponse>
  /** Stops whatever still runs, and forgets the terminal. */
  releaseTerminal(request: acp.ReleaseTerminalRequest): Promise<acp.ReleaseTerminalResponse>
}

/** Kept as the task's metadata, so that a terminal lasts exactly as long as its task. */
interface Terminal {
  /** Which call of `createTerminalHandlers` made it. An agent can reach no other task. */
  owner: string
  sessionId: string
  outputByteLimit?: number
}

/**
 * Serves one connection's `terminal/*` requests. A terminal's id is its task's id, and its
 * `parentId` is the session's id. `optionsFor` adds the client's own terms, such as the session's
 * directory or a pool. The request's `cwd` and `env` win over them.
 */
export function createTerminalHandlers(
  supervisor: Supervisor,
  optionsFor?: (request: acp.CreateTerminalRequest) => Omit<SpawnOptions, 'taskId' | 'metadata'> | undefined,
): TerminalHandlers {
  check.callback()(check.anyObject(supervisor, 'supervisor').spawn, 'supervisor.spawn')
  check.optional(check.callback())(optionsFor, 'optionsFor')
  const owner = randomUUID()

  function find({ sessionId, terminalId }: acp.TerminalOutputRequest): { task: ProcessInfo; terminal: Terminal } {
    const task = supervisor.getTask(terminalId)
    const terminal = task?.metadata as Terminal | null | undefined
    if (task?.kind === 'process' && terminal?.owner === owner && terminal.sessionId === sessionId) {
      return { task, terminal }
    }
    throw new UnknownTerminal(terminalId)
  }

  return {
    createTerminal: answering(async (request) => {
      const { sessionId, cwd, env } = request
      if (typeof cwd === 'string' && !isAbsolute(cwd)) check.invalid('cwd', 'an absolute path', cwd)
      const outputByteLimit = check.optional(check.count)(request.outputByteLimit ?? undefined, 'outputByteLimit')
      const command = await commandOf(request)
      const options = optionsFor?.(request) ?? {}
      const { taskId } = await supervisor.spawn(command, {
        ...options,
        parentId: options.parentId ?? sessionId,
        mergeStderr: options.mergeStderr ?? true,
        onOutputLimit: options.onOutputLimit ?? 'truncate',
        cwd: cwd ?? options.cwd,
        env: { ...options.env, ...Object.fromEntries(env?.map(({ name, value }) => [name, value]) ?? []) },
        metadata: { owner, sessionId, outputByteLimit } satisfies Terminal,
      })
      return { terminalId: taskId }
    }),

    terminalOutput: answering(async (request) => {
      // The status is taken first, so that an exit status never comes with part of the output.
      const { task, terminal } = find(request)
      const { preview, truncated } = await supervisor.getOutputSnapshot(
        task.taskId,
        terminal.outputByteLimit ?? Infinity,
      )
      return { output: preview, truncated, ...(task.status !== 'running' && { exitStatus: exitStatusOf(task) }) }
    }),

    waitForTerminalExit: answering(async (request, signal?: AbortSignal) => {
      const ended = await supervisor.wait(find(request).task.taskId, Infinity, signal)
      if (ended?.kind !== 'process') throw new UnknownTerminal(request.terminalId)
      return exitStatusOf(ended)
    }),

    killTerminal: answering(async (request) => {
      await supervisor.stop(find(request).task.taskId, 'Killed by the agent')
      return {}
    }),

    releaseTerminal: answering(async (request) => {
      await supervisor.remove(find(request).task.taskId)
      return {}
    }),
  }
}

/** Agents send either a program with `args`, or a whole shell line as `command`. */
async function commandOf({ command, args }: acp.CreateTerminalRequest): Promise<Command> {
  if (args?.length) return [command, ...args]
  const file = isAbsolute(command) ? await stat(command).catch(() => undefined) : undefined
  return file?.isFile() ? [command] : command
}

function exitStatusOf({ exitCode, signal }: ProcessInfo): acp.TerminalExitStatus {
  // The protocol's code is unsigned, as Windows' own are.
  return { exitCode: exitCode === null ? null : exitCode >>> 0, signal: signal ?? null }
}

class UnknownTerminal extends Error {
  constructor(readonly terminalId: string) {
    super(`No terminal has the id ${terminalId}`)
  }
}

/** The connection sends an error's code and text only if it is the SDK's own `RequestError`. */
function answering<Arguments extends unknown[], Answer>(
  handle: (...values: Arguments) => Promise<Answer>,
): (...values: Arguments) => Promise<Answer> {
  return async (...values) => {
    try {
      return await handle(...values)
    } catch (error) {
      if (!(error instanceof UnknownTerminal || error instanceof SupervisorError)) throw error
      // The SDK is only an ES module, so this is the same class for every kind of caller.
      const { RequestError } = await import('@agentclientprotocol/sdk')
      if (error instanceof UnknownTerminal) throw RequestError.resourceNotFound(error.terminalId)
      const { code, errno, failureClass, message } = error
      const kind = code === 'INVALID_ARGUMENT' ? 'invalidParams' : 'internalError'
      throw RequestError[kind]({ code, errno, failureClass }, message)
    }
  }
}
