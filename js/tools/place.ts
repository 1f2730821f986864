/** The shell as the model knows it. A command runs in the folder that the model was last told of. */

import { resolve } from 'node:path'
import { OpenShell } from '../core/shell'
import type { Told } from './commands'
import { describePipeline } from './wording'

export class Place {
  #shell: OpenShell
  /** The fork of the command that began last. Only its changes can still apply. */
  #latest?: OpenShell

  constructor(shell: OpenShell) {
    this.#shell = shell
  }

  get cwd(): string {
    return this.#shell.cwd
  }

  resolve(cwd = '.'): string {
    return resolve(this.cwd, cwd)
  }

  /** The shell for a new command. */
  fork(): OpenShell {
    this.#latest = this.#shell.fork()
    return this.#latest
  }

  /** The model is about to see this command's end. Applies its changes or drops them, and says which. */
  settle(told: Pick<Told, 'shell'>): string[] {
    const { shell } = told
    if (shell === undefined) return []
    told.shell = undefined
    const { hasChangedState, failedPipeline } = OpenShell.lastEffect(shell)
    const notes = failedPipeline === null ? [] : [describePipeline(failedPipeline)]
    if (shell === this.#latest) {
      if (shell.cwd !== this.cwd) notes.push(`The working directory is now ${shell.cwd}`)
      this.#shell = shell
    } else if (hasChangedState) {
      notes.push(`Its cd and variables were dropped, as another command began meanwhile. You are in ${this.cwd}`)
    }
    return notes
  }
}
