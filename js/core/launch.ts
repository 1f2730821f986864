/** Turns a call of `run` or `spawn` into a request, with what only JavaScript knows of its host. */

import type { RunResult } from '../types/options'
import type { ProcessInfo } from '../types/task'
import * as argument from './arguments'
import type * as boundary from './boundary'
import type { RequestOptions } from './channel'
import type { Dispatcher, Hooks } from './dispatcher'
import { shareEnvironment } from './environment'
import { exactly } from './exactly'
import { WrapHook } from './wrap'

type Options = ReturnType<typeof argument.spawnOptions> & Pick<Hooks, 'onStart'>

export async function run(
  dispatcher: Dispatcher,
  command: unknown,
  { read = {}, ...options }: ReturnType<typeof argument.runOptions>,
  inShell?: boundary.InShell,
): Promise<RunResult> {
  const [launch, request] = prepareLaunch(dispatcher, command, { ...options, detached: false })
  const [{ task, release, page }, text] = await dispatcher.channel.request(
    'run',
    { spawn: { ...launch, inShell }, read },
    request,
  )
  return { ...(dispatcher.taskInfo(task) as ProcessInfo), ...page, release, output: String(text) }
}

export async function spawn(
  dispatcher: Dispatcher,
  command: unknown,
  options: Options,
  inShell?: boundary.InShell,
): Promise<ProcessInfo> {
  const [launch, request] = prepareLaunch(dispatcher, command, options)
  const [task] = await dispatcher.channel.request('spawn', { ...launch, inShell }, request)
  return dispatcher.taskInfo(task) as ProcessInfo
}

/** Every option that is not named here goes to Rust as it is. */
export function prepareLaunch(
  dispatcher: Dispatcher,
  command: unknown,
  { signal, onStart, onOutput, input, wrap, ...options }: Options,
  hooks?: Hooks,
): [boundary.Spawn, RequestOptions<'spawn' | 'run'>] {
  const launch = {
    command: argument.command(command),
    options: exactly<boundary.SpawnOptions>()(options),
    hooks: describeHooks({ signal, onOutput }),
    execPath: process.execPath,
    hasWrap: wrap !== undefined,
  }
  shareEnvironment(dispatcher.channel)
  return [
    launch,
    {
      bytes: input,
      wrap: wrap && new WrapHook(wrap),
      onAccepted: (task) => dispatcher.attach(task, { signal, onStart, onOutput, ...hooks }),
    },
  ]
}

export function describeHooks({ signal, onOutput }: Hooks): boundary.Hooks {
  return { isAborted: Boolean(signal?.aborted), wantsOutput: onOutput !== undefined }
}
