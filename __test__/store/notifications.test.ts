import { expect, test } from 'vitest'
import { supervise, tempDir, untilStopped } from '../helpers'
import { finish, reopen } from './helpers'

const taken = async (supervisor, parentId?) =>
  (await supervisor.takeNotifications(parentId)).map(({ task }) => task.taskId)

test('an ended background task is handed over once, with its last plain output', async () => {
  const supervisor = supervise()
  supervisor.registerTask(untilStopped())
  await finish(supervisor, 'foreground', { detached: false })
  const task = await finish(supervisor, `${'early\n'.repeat(5000)}\x1b[32mpassed\x1b[0m\n`)
  const [first, second] = await Promise.all([supervisor.takeNotifications(), supervisor.takeNotifications()])
  expect([first, second]).toEqual([[{ task, outputTail: expect.stringMatching(/early\npassed\n$/) }], []])
  expect(first[0].outputTail.length).toBeLessThanOrEqual(4096)
})

test('each parent takes its own', async () => {
  const supervisor = supervise()
  for (const [taskId, parentId] of [['a1', 'a'], ['b1', 'b'], ['a2', 'a'], ['orphan']]) {
    await finish(supervisor, '', { taskId, parentId })
  }
  expect([await taken(supervisor, 'a'), await taken(supervisor)]).toEqual([
    ['a1', 'a2'],
    ['b1', 'orphan'],
  ])
})

test('what was taken or suppressed stays so across restarts', async () => {
  const stateDir = tempDir()
  const first = supervise({ stateDir })
  await finish(first, '', { taskId: 'taken' })
  expect(await taken(first)).toEqual(['taken'])
  await first.suppressTerminalNotification(first.registerTask(untilStopped(), { taskId: 'suppressed' }))
  await finish(first, '', { taskId: 'due' })
  await finish(first, '', { taskId: 'suppressed later' })
  await first.close()

  const second = await reopen(stateDir)
  await second.suppressTerminalNotification('suppressed later')
  expect(second.getTask('suppressed')).toMatchObject({ status: 'killed', terminalNotificationSuppressed: true })
  expect([await taken(second), await taken(await reopen(stateDir))]).toEqual([['due'], []])
})

test("a second window does not take a live owner's", async () => {
  const stateDir = tempDir()
  const first = supervise({ stateDir })
  await finish(first, '', { taskId: 'mine' })
  expect([await taken(await reopen(stateDir)), await taken(first)]).toEqual([[], ['mine']])
})
