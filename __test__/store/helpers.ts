import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { FunctionTask } from 'taskwarden'
import { supervise, tempDir } from '../helpers'

/** A supervisor that has loaded `stateDir`, with the messages of its warnings. */
export async function reopen(stateDir, options?) {
  const supervisor = supervise({ stateDir, ...options })
  const warnings = []
  supervisor.on('warning', (error) => warnings.push(error.message))
  await supervisor.loadFromDisk()
  return Object.assign(supervisor, { warnings })
}

/** A `stateDir` with these files in `tasks/`. An object is written as JSON. */
export function storeWith(files) {
  const stateDir = tempDir()
  mkdirSync(join(stateDir, 'tasks'))
  for (const [name, content] of Object.entries(files)) {
    const path = join(stateDir, 'tasks', name)
    mkdirSync(join(path, '..'), { recursive: true })
    writeFileSync(path, content.constructor === Object ? JSON.stringify(content) : content)
  }
  return stateDir
}

export const stored = (stateDir, taskId) => JSON.parse(readFileSync(join(stateDir, 'tasks', `${taskId}.json`), 'utf8'))

export function contentsOf(stateDir) {
  const tasks = join(stateDir, 'tasks')
  const files = readdirSync(tasks, { recursive: true }).filter((name) => statSync(join(tasks, name)).isFile())
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(tasks, name), 'latin1')]))
}

export const finish = (supervisor, output, options?) =>
  supervisor.wait(supervisor.registerTask(new FunctionTask('finishes', async () => output), options))

export const ids = (tasks) => tasks.map((task) => task.taskId)
