import { expect, test } from 'vitest'
import { supervise, tempDir, untilStopped } from '../helpers'
import { contentsOf, finish, reopen, stored } from './helpers'

/** The first of two windows has finished the task `build`. */
async function twoWindows() {
  const stateDir = tempDir()
  const first = supervise({ stateDir })
  await finish(first, 'earlier', { taskId: 'build' })
  return { stateDir, first, second: await reopen(stateDir) }
}

test('a finished task leaves alone the files of the one that took its id elsewhere', async () => {
  const { stateDir, first, second } = await twoWindows()
  await second.suppressTerminalNotification(second.registerTask(untilStopped('later'), { taskId: 'build' }))
  expect(await first.takeNotifications()).toHaveLength(1)
  await first.remove('build')
  expect(stored(stateDir, 'build')).toMatchObject({ description: 'later', status: 'running' })
})

test('a task that was removed elsewhere does not come back', async () => {
  const { stateDir, first, second } = await twoWindows()
  await second.remove('build')
  await first.suppressTerminalNotification('build')
  expect(contentsOf(stateDir)).toEqual({})
})

test.each([
  ['first', 'second'],
  ['second', 'first'],
])('once its supervisor has closed, a task is handed to the %s and not the %s', async (...order) => {
  const windows = await twoWindows()
  await windows.first.close()
  const counts = []
  for (const name of [...order, ...order]) counts.push((await windows[name].takeNotifications()).length)
  expect(counts).toEqual([1, 0, 0, 0])
})

test('stopping a loaded task stops the children that it has here', async () => {
  const { second } = await twoWindows()
  const child = second.registerTask(untilStopped(), { parentId: 'build' })
  expect(await second.stop('build', 'enough')).toMatchObject({ status: 'completed' })
  expect(second.getTask(child)).toMatchObject({ status: 'killed', stopCause: 'parent', stopReason: 'enough' })
})

test('a command that cannot start leaves the store as it was, though its output was to be kept', async () => {
  const { stateDir, first } = await twoWindows()
  const before = contentsOf(stateDir)
  const refused = first.run(['no-such-program'], { taskId: 'build' })
  first.persistOutput('build')
  await expect(refused).rejects.toMatchObject({ code: 'SPAWN_FAILED' })
  await first.close()
  expect(contentsOf(stateDir)).toEqual(before)
})

test('one that can start has its output kept', async () => {
  const { stateDir, first } = await twoWindows()
  const result = first.run('echo later', { taskId: 'build' })
  first.persistOutput('build')
  await result
  expect(Object.values(contentsOf(stateDir))).toContainEqual(expect.stringMatching(/^later\s+$/))
})
