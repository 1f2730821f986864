import { FunctionTask } from 'taskwarden'
import { afterEach, expect, test, vi } from 'vitest'
import { eventsOf, isWindows, node, stuck, supervise, untilStopped } from '../helpers'

afterEach(() => void vi.useRealTimers())

test('a full pool refuses at once, with no side effect, and spares other pools', async () => {
  const supervisor = supervise({ pools: { gold: { maxRunningTasks: 2 }, '*': { maxRunningTasks: 1 } } })
  for (const pool of ['gold', 'gold', 'ann', 'bob', undefined, undefined])
    supervisor.registerTask(untilStopped(), { pool })
  const [events, work] = [eventsOf(supervisor), vi.fn()]
  const full = {
    code: 'TASK_LIMIT_EXCEEDED',
    failureClass: 'budget-exhausted',
    message: expect.stringContaining('"ann"'),
  }
  await expect(supervisor.run('exit 0', { pool: 'ann' })).rejects.toMatchObject(full)
  expect(() => supervisor.registerTask(new FunctionTask('', work), { pool: 'gold' })).toThrow('"gold" is full')
  await Promise.resolve()
  expect([events, work.mock.calls, supervisor.list().length]).toEqual([[], [], 6])
})

test('a slot returns exactly once, however the task ends', async () => {
  const supervisor = supervise({ pools: { one: { maxRunningTasks: 1 } }, killGracePeriodMs: 0 })
  const pool = 'one'
  const add = (task, options?) => supervisor.registerTask(task, { pool, ...options })
  const endings = [
    () => supervisor.run('exit 0', { pool }),
    () => supervisor.run(['no-such-program'], { pool }).catch(() => {}),
    () => supervisor.run(node('setTimeout(() => {}, 120_000)'), { pool, timeoutMs: 1 }),
    () => supervisor.run('exit 0', { pool, signal: AbortSignal.abort() }),
    () => supervisor.wait(add(new FunctionTask('', () => Promise.reject(new Error('broke'))))),
    () => supervisor.stop(add(stuck(), { taskId: 'twice' })).then(() => supervisor.stop('twice')),
    () => supervisor.remove(add(untilStopped())),
    () => (
      supervisor.observeTerminal(add(untilStopped(), { taskId: 'seen' }), { status: 'completed' }),
      supervisor.stop('seen')
    ),
  ]
  for (const end of endings) {
    await end()
    const holder = add(untilStopped())
    expect(() => add(untilStopped())).toThrow('is full')
    await supervisor.stop(holder)
  }
})

test("a task's deadline wins over its pool's, and the pool's over the default", () => {
  const supervisor = supervise({ timeoutMs: 300_000, pools: { a: { timeoutMs: 200_000 }, b: {} } })
  const choices = [{ pool: 'a', timeoutMs: 100_000 }, { pool: 'a', timeoutMs: 0 }, { pool: 'a' }, { pool: 'b' }, {}]
  const deadlines = choices.map(
    (options) => supervisor.getTask(supervisor.registerTask(untilStopped(), options)).timeoutMs,
  )
  expect(deadlines).toEqual([100_000, 0, 200_000, 300_000, 300_000])
})

test.each(['close', 'stopChildren'])('%s gives forty stuck tasks one budget', async (method) => {
  vi.useFakeTimers()
  const supervisor = supervise({ killGracePeriodMs: 60_000 })
  const forceStop = vi.fn(() => new Promise(() => {}))
  const ids = Array.from({ length: 40 }, () =>
    supervisor.registerTask(Object.assign(stuck(), { forceStop }), { parentId: 'chat' }),
  )
  const [options, reported] = [{ completionMs: 500, budgetMs: 1000 }, vi.fn()]
  void (method === 'close' ? supervisor.close(options) : supervisor.stopChildren('chat', options)).then(reported)
  await vi.advanceTimersByTimeAsync(1499)
  expect([reported.mock.calls.length, forceStop.mock.calls.length]).toEqual([0, 40])
  await vi.advanceTimersByTimeAsync(1)
  expect(reported).toHaveBeenCalledWith({ completed: [], stopped: [], unconfirmed: ids })
})

test.skipIf(isWindows)('a budget shortens the grace of forty stubborn commands, and confirms them', async () => {
  const supervisor = supervise({ killGracePeriodMs: 3_600_000 })
  const start = async () =>
    supervisor.waitForOutput((await supervisor.spawn(`trap '' TERM; echo ready; exec sleep 120`)).taskId, 'ready')
  await Promise.all(Array.from({ length: 40 }, start))
  const { stopped, unconfirmed } = await supervisor.close({ budgetMs: 4000 })
  expect([stopped.length, unconfirmed]).toEqual([40, []])
})

test('a pool whose name was cut inside a character keeps its limit', () => {
  const pool = '😀'.slice(0, 1)
  const supervisor = supervise({ pools: { [pool]: { maxRunningTasks: 0 } } })
  expect(() => supervisor.registerTask(untilStopped(), { pool })).toThrow(/is full/)
})
