/** Turns the options of `run` and `spawn` into a request, with what only JavaScript knows of its host. */

import { isAbsolute, resolve } from 'node:path'
import { messageOf, SupervisorError } from '../errors'
import * as argument from './arguments'
import type { Dispatcher } from './dispatcher'
import { shareEnvironment } from './environment'
import type { Payload, Questions } from './protocol'

type Options = ReturnType<typeof argument.spawnOptions> & ReturnType<typeof argument.runOptions>

export function launch(
  dispatcher: Dispatcher,
  command: unknown,
  options: Options,
): Promise<[Questions['spawn'][1], Payload]> {
  const { signal, onStart, onOutput, input, ...plain } = options
  const { cwd, env, inheritEnv, envPreset, shell, stdin, pty, mergeStderr, encoding, read, ...task } = plain
  const spawning = {
    command: argument.command(command),
    task: { ...task, aborted: signal?.aborted, listens: onOutput !== undefined },
    execPath: process.execPath,
    cwd: absolute(cwd ?? '.'),
    env,
    inheritEnv,
    envPreset,
    shell,
    stdin,
    pty,
    mergeStderr,
    encoding,
    read,
  }
  shareEnvironment(dispatcher.channel)
  return dispatcher.channel.ask(
    'spawn',
    { spawning },
    { bytes: input, onAdmitted: (admitted) => dispatcher.attach(admitted, { signal, onStart, onOutput }) },
  )
}

function absolute(cwd: string): string {
  try {
    return isAbsolute(cwd) ? cwd : resolve(cwd)
  } catch (cause) {
    const errno = (cause as NodeJS.ErrnoException).code
    throw new SupervisorError(`The host's own cwd is unusable: ${messageOf(cause)}`, {
      code: 'SPAWN_FAILED',
      errno,
      cause,
    })
  }
}
