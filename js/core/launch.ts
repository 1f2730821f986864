/** Turns the options of `run` and `spawn` into a request, with what only JavaScript knows of its host. */

import { isAbsolute, resolve } from 'node:path'
import { messageOf, SupervisorError } from '../errors'
import * as argument from './arguments'
import type { Dispatcher } from './dispatcher'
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
    // A worker has an environment of its own, and so does a test that replaces `process.env`.
    hostEnv: hostEnvironment(),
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
  return dispatcher.channel.ask(
    'spawn',
    { spawning },
    { bytes: input, onAdmitted: (admitted) => dispatcher.attach(admitted, { signal, onStart, onOutput }) },
  )
}

function hostEnvironment(): [string, string][] {
  const { env } = process
  const variables: [string, string][] = []
  for (const name of Object.keys(env)) {
    const value = env[name]
    if (value !== undefined) variables.push([name, String(value)])
  }
  return variables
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
