/** `taskwarden/tools`: the shell tools that an agent gives its model. */

import { randomUUID } from 'node:crypto'
import * as argument from '../core/arguments'
import * as check from '../core/check'
import { redactAs } from '../core/shell'
import { messageOf, SupervisorError } from '../errors'
import type { ShellOptions, SpawnOptions, Supervisor } from '../index'
import { DEFINITIONS, type Definition, type InputOf, type ToolName } from './definitions'
import { Session } from './session'
import { shorten } from './wording'

const MAX_BYTES = 16_000
/** Less would leave no room for output beside the status. */
const SMALLEST_BUDGET = 500

export interface Tool {
  name: 'shell_run' | 'shell_read' | 'shell_write' | 'shell_stop' | 'shell_list'
  description: string
  /** Plain JSON Schema, which the SDKs take as it is. */
  inputSchema: object
  /** Never rejects. For a call that could not be carried out, `isError` is set and `text` says what to change. */
  execute(input: unknown, context?: { signal?: AbortSignal }): Promise<{ text: string; isError: boolean }>
}

/**
 * Five tools on one `Shell`. They reach only their own commands, which they find again after a
 * reload if they are given the same `parentId`.
 */
export async function createShellTools(
  supervisor: Supervisor,
  options?: ShellOptions &
    Pick<SpawnOptions, 'timeoutMs' | 'maxMemoryBytes' | 'maxProcesses' | 'outliveHostMs'> & {
      /** The budget of each answer, in UTF-8. Default 16 000, and at least 500. */
      maxBytes?: number
      /** Called before each command and each write. Unless it gives true, that is refused. */
      approve?: (call: { tool: Tool['name']; text: string; cwd: string }) => boolean | Promise<boolean>
    },
): Promise<Tool[]> {
  check.like('a Supervisor', 'openShell')(supervisor, 'supervisor')
  check.optional(check.anyObject)(options, 'options')
  const {
    maxBytes = MAX_BYTES,
    approve,
    timeoutMs,
    maxMemoryBytes,
    maxProcesses,
    outliveHostMs,
    ...rest
  } = options ?? {}
  const { parentId = `tools-${randomUUID()}`, envPreset = 'non-interactive' } = rest
  check.between(SMALLEST_BUDGET, 2 ** 30)(maxBytes, 'options.maxBytes')
  check.optional(check.callback())(approve, 'options.approve')
  // Checked now, so that the program's mistake is not later blamed on the model.
  const limits = { timeoutMs, maxMemoryBytes, maxProcesses, outliveHostMs }
  argument.spawnOptions(limits, 'options')

  const shell = await supervisor.openShell({ ...rest, parentId, envPreset })
  const session = new Session(supervisor, shell, {
    parentId,
    maxBytes,
    limits,
    async approve(tool, text, cwd) {
      const refusal = await refusalOf(async () => approve === undefined || (await approve({ tool, text, cwd })))
      if (refusal !== undefined) throw new SupervisorError(refusal, { code: 'NOT_OWNED' })
    },
  })

  const fit = (answer: string): string => shorten(redactAs(shell, answer), maxBytes)

  function tool<Name extends ToolName>(
    name: Name,
    act: (input: InputOf<Name>, signal?: AbortSignal) => Promise<string>,
  ): Tool {
    const { description, inputSchema, parse } = DEFINITIONS[name] as Definition<InputOf<Name>>
    const execute: Tool['execute'] = async (input, context) => {
      try {
        context?.signal?.throwIfAborted()
        return { text: fit(await act(parse(input), context?.signal)), isError: false }
      } catch (error) {
        const text = context?.signal?.aborted ? 'The call was aborted.' : messageOf(error)
        return { text: fit(text), isError: true }
      }
    }
    return { name, description, inputSchema: structuredClone(inputSchema), execute }
  }

  return [
    tool('shell_run', (input, signal) => session.run(input, signal)),
    tool('shell_read', (input, signal) => session.read(input, signal)),
    tool('shell_write', (input, signal) => session.write(input, signal)),
    tool('shell_stop', (input) => session.stop(input)),
    tool('shell_list', () => session.list()),
  ]
}

/** What to tell the model, unless the call is approved. */
async function refusalOf(isApproved: () => Promise<boolean>): Promise<string | undefined> {
  const refused = 'The call was not approved, and nothing was done.'
  try {
    return (await isApproved()) === true ? undefined : refused
  } catch (error) {
    return `${refused} ${messageOf(error)}`
  }
}
