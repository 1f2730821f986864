/** Opens the shell for a model's commands, for the tools and the backends. */

import * as argument from '../core/arguments'
import * as check from '../core/check'
import { dispatcherOf } from '../core/internals'
import { type OpenShell, openShell } from '../core/shell'
import type { ShellOptions, SpawnOptions, Supervisor } from '../index'

export type Limits = Pick<SpawnOptions, 'timeoutMs' | 'maxMemoryBytes' | 'maxProcesses' | 'outliveHostMs'>

export async function openModelShell(
  supervisor: Supervisor,
  options: (ShellOptions & Limits) | undefined,
): Promise<{ shell: OpenShell; limits: Limits }> {
  const dispatcher = dispatcherOf(supervisor)
  check.optional(check.anyObject)(options, 'options')
  const {
    timeoutMs,
    maxMemoryBytes,
    maxProcesses,
    outliveHostMs,
    envPreset = 'non-interactive',
    ...rest
  } = options ?? {}
  // Checked now, so that the program's mistake is not later blamed on the model.
  const limits = { timeoutMs, maxMemoryBytes, maxProcesses, outliveHostMs }
  argument.spawnOptions(limits, 'options')
  return { shell: await openShell(dispatcher, argument.shellOptions({ ...rest, envPreset }, 'options'), true), limits }
}
