/** Starts a program whose streams are JavaScript's own. `spawnChild` and `exec` are built on it. */

import type * as net from 'node:net'
import type { Stdio } from '../types/child'
import type { ProcessInfo } from '../types/task'
import type * as argument from './arguments'
import type * as boundary from './boundary'
import type { Dispatcher, Hooks } from './dispatcher'
import { prepareLaunch } from './launch'

type Options = ReturnType<typeof argument.programOptions> & { shell?: string }

export interface Program {
  taskId: string
  streams: (net.Socket | null)[]
  /** Rejects if the program cannot start. */
  started: Promise<unknown>
  control(control: boundary.ChildControl): void
}

/** Throws if the launch is refused at once. */
export function startProgram(
  dispatcher: Dispatcher,
  command: unknown,
  { env, leftovers = 'stop', ...options }: Options,
  stdio: Stdio,
  hooks: Pick<Hooks, 'onStart' | 'onCloseInput'> & { onEnd(task: ProcessInfo): void },
): Program {
  const { channel } = dispatcher
  const plain = {
    detached: false,
    envPreset: 'none',
    onOutputLimit: 'truncate',
    inheritEnv: env === undefined,
  } as const
  const [launch, request] = prepareLaunch(dispatcher, command, { ...options, ...plain, env, leftovers }, hooks)
  const { id, ends } = channel.send('openStreams', typeof stdio === 'string' ? [stdio, stdio, stdio] : [...stdio])
  // Loaded only now, because it would take a third of the time of importing the package.
  const { Socket } = require('node:net') as typeof net
  const streams = ends.map((end, number) => {
    if (end === null) return null
    const directions = { readable: number > 0, writable: number === 0 }
    return typeof end === 'number' ? new Socket({ fd: end, ...directions }) : new Socket(directions).connect(end)
  })
  try {
    const child = { streams: id, closesInput: hooks.onCloseInput !== undefined }
    const [{ key, taskId }, started] = channel.begin('spawn', { ...launch, child }, request)
    return { taskId, streams, started, control: (control) => channel.call('controlChild', { key, control }) }
  } catch (error) {
    for (const stream of streams) stream?.destroy()
    throw error
  }
}
