/** The public `Shell`. Its state is in Rust. */

import { resolve } from 'node:path'
import type { RunOptions, RunResult, SpawnOptions } from '../types/options'
import type { Shell } from '../types/shell'
import type { ProcessInfo } from '../types/task'
import * as argument from './arguments'
import type * as boundary from './boundary'
import type { Channel } from './channel'
import * as check from './check'
import type { Dispatcher } from './dispatcher'
import { shareEnvironment } from './environment'
import { exactly } from './exactly'
import { run, spawn } from './launch'
import { WrapHook } from './wrap'

type Options = ReturnType<typeof argument.shellOptions>

/** The options that each command gets, unless it has its own. Secrets add up. */
type Defaults = Pick<Options, 'wrap' | 'redact' | 'parentId' | 'pool'>

const collected = new FinalizationRegistry<{ channel: WeakRef<Channel>; id: boundary.HandleId }>(({ channel, id }) => {
  channel.deref()?.send('dropShell', id)
})

export async function openShell(
  dispatcher: Dispatcher,
  { wrap, parentId, pool, ...options }: Options,
  isForModel = false,
): Promise<OpenShell> {
  const request = { options: exactly<boundary.ShellOptions>()(options), hasWrap: wrap !== undefined, isForModel }
  shareEnvironment(dispatcher.channel)
  const [opened] = await dispatcher.channel.request('openShell', request, { wrap: wrap && new WrapHook(wrap) })
  return new OpenShell(dispatcher, opened, { wrap, redact: options.redact, parentId, pool })
}

/** Its static methods are for the package's own use. */
export class OpenShell implements Shell {
  readonly #dispatcher: Dispatcher
  readonly #opened: boundary.OpenedShell
  readonly #defaults: Defaults

  constructor(dispatcher: Dispatcher, opened: boundary.OpenedShell, defaults: Defaults) {
    this.#dispatcher = dispatcher
    this.#opened = opened
    this.#defaults = defaults
    collected.register(this, { channel: new WeakRef(dispatcher.channel), id: opened.id })
  }

  /** The file name of its program. */
  static nameOf(shell: OpenShell): string {
    return shell.#opened.name
  }

  static lastEffect(shell: OpenShell): boundary.CommandEffect {
    return shell.#dispatcher.channel.send('shellEffect', shell.#opened.id)
  }

  /** Redacts a text as the output of the shell's commands is. */
  static redact(shell: OpenShell, text: string): string {
    const { parentId = '', redact } = shell.#defaults
    return shell.#dispatcher.channel.send('redactText', { taskId: parentId, secrets: redact, text })
  }

  get cwd(): string {
    return this.#dispatcher.channel.send('shellCwd', this.#opened.id)
  }

  get env(): Readonly<Record<string, string>> {
    return Object.freeze(Object.fromEntries(this.#dispatcher.channel.send('shellEnv', this.#opened.id)))
  }

  get profile(): Shell['profile'] {
    return this.#opened.profile
  }

  async run(command: string, options?: RunOptions): Promise<RunResult> {
    const checked = argument.runOptions(options, 'options')
    return run(this.#dispatcher, check.string(command, 'command'), ...this.#within(checked))
  }

  async spawn(command: string, options?: SpawnOptions): Promise<ProcessInfo> {
    const checked = argument.spawnOptions(options, 'options')
    return spawn(this.#dispatcher, check.string(command, 'command'), ...this.#within(checked))
  }

  fork(): OpenShell {
    const id = this.#dispatcher.channel.send('forkShell', this.#opened.id)
    return new OpenShell(this.#dispatcher, { ...this.#opened, id }, this.#defaults)
  }

  #within<Given extends Pick<Options, 'cwd' | 'redact'>>(options: Given): [Given, boundary.InShell] {
    const cwd = resolve(this.cwd, options.cwd ?? '.')
    const redact = [...(this.#defaults.redact ?? []), ...(options.redact ?? [])]
    return [
      { ...this.#defaults, ...options, cwd, redact },
      { id: this.#opened.id, hasOwnCwd: options.cwd !== undefined },
    ]
  }
}
