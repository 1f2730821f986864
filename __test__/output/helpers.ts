import { expect } from 'vitest'
import { node } from '../helpers'

export const numbers = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join('')

/** Starts a command and follows it as a model would: each step gives what was new. */
export async function converse(supervisor, command, options) {
  const { taskId } = await supervisor.spawn(command, options)
  let cursor = 0
  const news = async () => {
    const page = await supervisor.read(taskId, { cursor })
    cursor = page.cursor
    return page.text
  }
  return {
    taskId,
    type: (keys) => supervisor.write(taskId, keys),
    async until(pattern) {
      const { outcome } = await supervisor.waitForOutput(taskId, pattern, { cursor })
      const text = await news()
      expect(outcome, `${pattern} in ${JSON.stringify(text)}`).toBe('matched')
      return text
    },
    async end() {
      return { ...(await supervisor.wait(taskId)), text: (await supervisor.read(taskId)).text }
    },
  }
}

/** A command that prints `numbers(count)`. */
export const countTo = (count) => node(`process.stdout.write((${numbers})(${count}))`)

/** A command that prints its input, as `cat` does. */
export const printsInput = node('process.stdin.pipe(process.stdout)')
