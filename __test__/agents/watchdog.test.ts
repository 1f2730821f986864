import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { eventsOf, isInHolder, stuck, supervise, untilStopped } from '../helpers'

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

function watched(options, task = untilStopped()) {
  const supervisor = supervise({ killGracePeriodMs: 100 })
  supervisor.registerTask(task, { taskId: 'agent', ...options })
  const statusAfter = async (ms) => (await vi.advanceTimersByTimeAsync(ms), supervisor.getTask('agent').status)
  return { supervisor, statusAfter }
}

test('silence counts from the last touch, and never fires early', async () => {
  const { supervisor, statusAfter } = watched({ idleTimeoutMs: 1000 })
  await statusAfter(999)
  expect(supervisor.activity('agent')).toEqual({ toolsInFlight: 0, idleMs: 999 })
  supervisor.touch('agent')
  expect([await statusAfter(999), await statusAfter(1)]).toEqual(['running', 'timed_out'])
  expect(supervisor.getTask('agent')).toMatchObject({ stopCause: 'idle', failureClass: 'budget-exhausted' })
})

test('a tool in flight has its own window', async () => {
  const { supervisor, statusAfter } = watched({ idleTimeoutMs: 1000, toolTimeoutMs: 5000 })
  supervisor.beginTool('agent', 'call')
  expect([await statusAfter(4999), await statusAfter(1)]).toEqual(['running', 'timed_out'])
})

test('a window of 0 never runs out, and the idle one starts afresh when the last tool ends', async () => {
  const { supervisor, statusAfter } = watched({ idleTimeoutMs: 1000, toolTimeoutMs: 0 })
  supervisor.beginTool('agent', 'a')
  supervisor.beginTool('agent', 'b')
  supervisor.endTool('agent', 'a')
  expect(await statusAfter(1e9)).toBe('running')
  supervisor.endTool('agent', 'b')
  expect([await statusAfter(999), await statusAfter(1)]).toEqual(['running', 'timed_out'])
})

test('repeated and unmatched tool events never take the count below zero', () => {
  const { supervisor } = watched({})
  const counts = ['endTool', 'beginTool', 'beginTool', 'endTool', 'endTool', 'beginTool'].map((method) => {
    supervisor[method]('agent', 'call')
    return supervisor.activity('agent').toolsInFlight
  })
  expect(counts).toEqual([0, 1, 1, 0, 0, 1])
})

// With a store, events wait for the disk, which fake timers do not.
test.skipIf(isInHolder)('an observed result takes effect at once, even while cleanup is blocked', async () => {
  const { supervisor, statusAfter } = watched(
    { timeoutMs: 1000 },
    Object.assign(stuck(), { forceStop: () => new Promise(() => {}) }),
  )
  const events = eventsOf(supervisor, ['end', 'cleanup'])
  expect(await statusAfter(1050)).toBe('running')
  supervisor.observeTerminal('agent', { status: 'completed' })
  supervisor.observeTerminal('agent', { status: 'failed' })
  expect(supervisor.getTask('agent')).toMatchObject({ status: 'completed', cleanup: 'pending' })
  expect(await statusAfter(10_000)).toBe('completed')
  expect(events).toMatchObject([
    ['end', { cleanup: 'pending' }],
    ['cleanup', { cleanup: 'unconfirmed' }],
  ])
})
