/** `shell_write`: types on a command's terminal, or writes to its pipe. */

import { dispatcherOf } from '../core/internals'
import type { Supervisor } from '../index'
import type { Command } from './commands'
import { encodeKeys, encodeText, type KeyboardModes } from './keys'
import { mistake } from './wording'

const ON_A_PIPE: KeyboardModes = { isAlternate: false, hasApplicationKeys: false, hasBracketedPaste: false }
/** More pieces than this are a file's worth of text, and go in one write. */
const MAX_PACED = 200
const [INTERRUPT, END_OF_INPUT] = ['\x03', '\x04']

export interface Typing {
  text?: string
  keys?: string
}

/** Resolves to whether the program collects a line, which has not been ended. */
export async function type(
  supervisor: Supervisor,
  task: Command,
  { text = '', keys = '' }: Typing,
  signal: AbortSignal,
): Promise<boolean> {
  const { taskId } = task
  const { channel } = dispatcherOf(supervisor)
  const [terminal] = await channel.request('terminal', { taskId })
  if (terminal === null)
    return write(supervisor, task, text + encodeKeys(keys, ON_A_PIPE).join('').replaceAll('\r', '\n'), signal)

  const pieces = [...encodeText(text, terminal), ...encodeKeys(keys, terminal)]
  // Programs such as Ink take one read for one key, and would miss an Enter that comes with the text.
  let isPaced = terminal.readsKeys && pieces.length <= MAX_PACED
  while (pieces.length > 0) {
    await supervisor.write(taskId, pieces.splice(0, isPaced ? 1 : Infinity).join(''), { signal })
    if (pieces.length > 0) [isPaced] = await channel.request('inputTaken', { taskId }, { signal })
    // A key that ends the program leaves the rest with nobody to take them.
    if (supervisor.getTask(taskId)?.status !== 'running') break
  }
  return !terminal.readsKeys
}

async function write(supervisor: Supervisor, task: Command, text: string, signal: AbortSignal): Promise<boolean> {
  if (text === INTERRUPT) {
    supervisor.sendSignal(task.taskId, 'SIGINT')
    return false
  }
  if (!task.metadata.shellTools.takesInput) {
    throw mistake(`${task.taskId} has no input. Stop it, and run the command again with interactive: true.`)
  }
  const endsInput = text.endsWith(END_OF_INPUT)
  await supervisor.write(task.taskId, endsInput ? text.slice(0, -1) : text, { signal })
  if (endsInput) supervisor.endInput(task.taskId)
  return true
}

/** A line editor reads single keys too, but shows them after its prompt until Enter comes. */
export async function isInLineEditor(supervisor: Supervisor, taskId: string, text: string): Promise<boolean> {
  const [terminal] = await dispatcherOf(supervisor).channel.request('terminal', { taskId })
  const typed = text.trimEnd()
  // A preview or a list of completions may follow.
  const rows = terminal?.isAlternate === false ? terminal.screen.split('\n').slice(-3) : []
  return typed.length > 1 && rows.some((row) => row.endsWith(typed))
}
