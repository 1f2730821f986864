import {
  BACKGROUND_TASK_ALLOWED_TOOLS,
  BackgroundTaskRunner,
  DEFAULT_BACKGROUND_TASK_TIMEOUT_MS,
  DEFAULT_MAX_BACKGROUND_TASKS,
} from 'taskwarden/runner'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { root, startHost } from '../helpers'

const taskNamed = (taskId, abort = async () => {}) => ({ taskId, abortTask: vi.fn(abort) })
const hang = () => new Promise(() => {})

/** A task whose abort lasts until `finishAbort`. */
function slowTask(taskId) {
  let finishAbort
  const aborted = new Promise((resolve) => (finishAbort = resolve))
  return { ...taskNamed(taskId, () => aborted), finishAbort }
}

function runnerWith(tasks, ...settings) {
  const runner = new BackgroundTaskRunner(...settings)
  for (const task of tasks) runner.registerTask(task, 'parent')
  return runner
}

afterEach(() => void vi.useRealTimers())

test('the constants', () => {
  expect([DEFAULT_MAX_BACKGROUND_TASKS, DEFAULT_BACKGROUND_TASK_TIMEOUT_MS]).toEqual([3, 300_000])
  expect(BACKGROUND_TASK_ALLOWED_TOOLS.join(' ')).toBe(
    'read_file list_files search_files codebase_search ask_followup_question attempt_completion',
  )
})

describe.each(['real', 'fake'])('with %s timers', (timers) => {
  beforeEach(() => void (timers === 'fake' && vi.useFakeTimers()))

  test('a registered task is known at once', async () => {
    const task = taskNamed('a')
    const before = Date.now()
    const runner = runnerWith([task])
    const info = runner.getTaskInfo('a')
    expect([runner.activeCount, runner.canAcceptTask, runner.isBackgroundTask('a')]).toEqual([1, true, true])
    expect(Object.keys(info)).toEqual(['task', 'parentTaskId', 'startedAt', 'timeoutHandle'])
    expect(info.task).toBe(task)
    expect(info.parentTaskId).toBe('parent')
    expect(info.startedAt).toBeGreaterThanOrEqual(before)
    await runner.dispose()
  })

  test('an unknown id is harmless everywhere', async () => {
    const runner = new BackgroundTaskRunner()
    expect([runner.getTaskInfo('x'), runner.onTaskCompleted('x')]).toEqual([undefined, undefined])
    expect([runner.isBackgroundTask('x'), runner.isToolAllowed('x', 'read_file')]).toEqual([false, false])
    await Promise.all([runner.cancelTask('x'), runner.cancelTasksByParent('x'), runner.dispose()])
    expect(runner.activeCount).toBe(0)
  })

  test.for([
    [undefined, 3],
    [1, 1],
    [0, 0],
  ])('a limit of %s refuses the task after %i', async ([limit, max]) => {
    const tasks = Array.from({ length: max }, (_, index) => taskNamed(`t${index}`))
    const runner = runnerWith(tasks, limit)
    const extra = taskNamed('extra')
    expect(runner.canAcceptTask).toBe(false)
    expect(() => runner.registerTask(extra, 'parent')).toThrow(
      new Error(`[BackgroundTaskRunner] Cannot accept more background tasks. Current: ${max}, Max: ${max}`),
    )
    await runner.dispose()
    expect(extra.abortTask).not.toHaveBeenCalled()
  })

  test('a repeated id is ignored, even when the runner is full', async () => {
    const first = taskNamed('a')
    const runner = runnerWith([first], 1)
    runner.registerTask(taskNamed('a'), 'other')
    expect([runner.activeCount, runner.getTaskInfo('a').parentTaskId]).toEqual([1, 'parent'])
    await runner.dispose()
    expect(first.abortTask).toHaveBeenCalledOnce()
  })

  test('completion frees the slot and the id in the same tick, and aborts nothing', async () => {
    const task = taskNamed('a')
    const runner = runnerWith([task], 1)
    const info = runner.getTaskInfo('a')
    expect(runner.onTaskCompleted('a')).toBe(info)
    expect([runner.onTaskCompleted('a'), runner.activeCount]).toEqual([undefined, 0])
    runner.registerTask(taskNamed('a'), 'second')
    await runner.dispose()
    expect(task.abortTask).not.toHaveBeenCalled()
  })

  test('a cancel aborts once, in the same tick, and holds the slot until the abort is over', async () => {
    const task = slowTask('a')
    const runner = runnerWith([task], 1)
    const cancels = [runner.cancelTask('a'), runner.cancelTask('a')]
    expect(task.abortTask.mock.calls).toEqual([[true]])
    expect(() => runner.registerTask(taskNamed('b'), 'parent')).toThrow('Current: 1, Max: 1')
    task.finishAbort()
    await cancels[1]
    expect([runner.activeCount, task.abortTask.mock.calls.length]).toEqual([0, 1])
    await cancels[0]
  })

  test.for([
    ['rejects', () => Promise.reject(new Error('no')), 'no'],
    ['rejects with a string', () => Promise.reject('text'), 'text'],
    ['throws', () => JSON.parse('{'), expect.stringContaining('JSON')],
  ])('an abort that %s is reported before the task is dropped', async ([, abort, message]) => {
    const heard = []
    const onTaskError = (...values) => {
      heard.push([...values, runner.activeCount])
      throw new Error('from the callback')
    }
    const runner = runnerWith([taskNamed('a', abort)], 1, undefined, { onTaskError })
    await runner.cancelTask('a')
    expect(heard).toEqual([['a', 'parent', expect.any(Error), 1]])
    expect([heard[0][2].message, runner.activeCount]).toEqual([message, 0])
  })

  test('abortTask may call back into the runner', async () => {
    const task = taskNamed('a', async () => {
      void runner.cancelTask('a')
      runner.onTaskCompleted('a')
    })
    const runner = runnerWith([task])
    await runner.cancelTask('a')
    expect([runner.activeCount, task.abortTask.mock.calls.length]).toEqual([0, 1])
  })

  test('an old abort leaves alone a new task with the same id', async () => {
    const [old, fresh] = [slowTask('a'), taskNamed('a')]
    const runner = runnerWith([old], 1)
    const canceled = runner.cancelTask('a')
    runner.onTaskCompleted('a')
    runner.registerTask(fresh, 'parent')
    old.finishAbort()
    await canceled
    expect(runner.getTaskInfo('a').task).toBe(fresh)
    await runner.dispose()
  })

  test("a parent's tasks are canceled in turn, and no others", async () => {
    const [first, second, other, grandchild] = [slowTask('1'), taskNamed('2'), taskNamed('3'), taskNamed('4')]
    const runner = runnerWith([first, second], 4)
    runner.registerTask(other, 'another')
    runner.registerTask(grandchild, '1')
    const canceled = runner.cancelTasksByParent('parent')
    const aborts = () => [first, second, other, grandchild].map((task) => task.abortTask.mock.calls.length)
    expect(aborts()).toEqual([1, 0, 0, 0])
    first.finishAbort()
    await canceled
    expect([aborts(), runner.activeCount]).toEqual([[1, 1, 0, 0], 2])
    await runner.dispose()
  })

  test('dispose goes on past a failed abort, oldest first, and leaves the runner usable', async () => {
    const order = []
    const failing = (id) => taskNamed(id, () => Promise.reject(order.push(id)))
    const runner = runnerWith(['a', 'b', 'c'].map(failing))
    await runner.dispose()
    runner.registerTask(taskNamed('d'), 'parent')
    expect([order, runner.activeCount]).toEqual([['a', 'b', 'c'], 1])
    await runner.dispose()
  })

  test('only read-only tools are allowed, and only while the task is registered', () => {
    const runner = runnerWith([taskNamed('a')])
    const allowed = (tools) => tools.filter((tool) => runner.isToolAllowed('a', tool))
    expect(allowed([...BACKGROUND_TASK_ALLOWED_TOOLS, 'write_to_file', ''])).toEqual(BACKGROUND_TASK_ALLOWED_TOOLS)
    runner.onTaskCompleted('a')
    expect(allowed(BACKGROUND_TASK_ALLOWED_TOOLS)).toEqual([])
  })
})

describe('the deadline', () => {
  beforeEach(() => void vi.useFakeTimers())

  test.for([
    [undefined, 300_000],
    [5000, 5000],
    [0, 1],
    [2 ** 31 + 5, 2 ** 31 + 5],
  ])('%s fires at %i ms, with no microtask in between', ([timeoutMs, due]) => {
    const [task, onTaskTimeout] = [taskNamed('a'), vi.fn()]
    runnerWith([task], 1, timeoutMs, { onTaskTimeout })
    vi.advanceTimersByTime(due - 1)
    expect(onTaskTimeout).not.toHaveBeenCalled()
    vi.advanceTimersByTime(1)
    expect([onTaskTimeout.mock.calls, task.abortTask.mock.calls]).toEqual([[['a', 'parent']], [[true]]])
  })

  test('calls onTaskTimeout, abortTask and onTaskError in that order, whatever they throw', async () => {
    const order = []
    const step = (name) => () => {
      order.push(`${name} ${runner.activeCount}`)
      throw new Error(name)
    }
    const callbacks = { onTaskTimeout: step('timeout'), onTaskError: step('error') }
    const runner = runnerWith([taskNamed('a', step('abort'))], 1, 100, callbacks)
    await vi.advanceTimersByTimeAsync(100)
    expect([order, runner.activeCount, vi.getTimerCount()]).toEqual([['timeout 1', 'abort 1', 'error 1'], 0, 0])
  })

  test('aborts nothing if onTaskTimeout completes the task', async () => {
    const [task, next] = [taskNamed('a'), taskNamed('b')]
    const onTaskTimeout = (taskId) => {
      runner.onTaskCompleted(taskId)
      runner.registerTask(next, 'parent')
    }
    const runner = runnerWith([task], 1, 100, { onTaskTimeout })
    await vi.advanceTimersByTimeAsync(100)
    expect([task.abortTask.mock.calls, runner.isBackgroundTask('b')]).toEqual([[], true])
  })

  test('is lifted by completion and by a cancel', async () => {
    const [done, canceled, onTaskTimeout] = [taskNamed('a'), slowTask('b'), vi.fn()]
    const runner = runnerWith([done, canceled], 2, 100, { onTaskTimeout })
    runner.onTaskCompleted('a')
    const cancel = runner.cancelTask('b')
    vi.advanceTimersByTime(1000)
    canceled.finishAbort()
    await cancel
    expect([onTaskTimeout.mock.calls, done.abortTask.mock.calls, vi.getTimerCount()]).toEqual([[], [], 0])
  })

  test('is counted for each task from its own start', async () => {
    const runner = runnerWith([taskNamed('a')], 2, 100)
    await vi.advanceTimersByTimeAsync(60)
    runner.registerTask(taskNamed('b'), 'parent')
    await vi.advanceTimersByTimeAsync(60)
    expect([runner.isBackgroundTask('a'), runner.isBackgroundTask('b')]).toEqual([false, true])
  })
})

test('a hung abort is given up on after the grace, and reported', async () => {
  vi.useFakeTimers()
  const onTaskError = vi.fn()
  const runner = runnerWith([taskNamed('a', hang)], 1, undefined, { onTaskError })
  const canceled = runner.cancelTask('a')
  await vi.advanceTimersByTimeAsync(4999)
  expect(runner.activeCount).toBe(1)
  await vi.advanceTimersByTimeAsync(1)
  await canceled
  const error = new Error('abortTask of a did not finish, and the task may still be running')
  expect(onTaskError.mock.calls).toEqual([['a', 'parent', error]])
  runner.registerTask(taskNamed('a'), 'parent')
  expect(runner.activeCount).toBe(1)
})

test.for([
  [[-1], 'maxConcurrentTasks'],
  [[3, NaN], 'taskTimeoutMs'],
])('the settings %j are refused by name', ([settings, name]) => {
  expect(() => new BackgroundTaskRunner(...settings)).toThrow(`${name} must be`)
})

test('a real deadline keeps the host alive until it fires, and nothing is logged', async () => {
  const host = startHost(
    (_, root) => {
      const { BackgroundTaskRunner } = require('node:module').createRequire(`${root}/`)('taskwarden/runner')
      const runner = new BackgroundTaskRunner(2, 50, { onTaskTimeout: (taskId) => say(`timeout ${taskId}`) })
      const task = (taskId) => ({ taskId, abortTask: () => Promise.reject(say(`abort ${taskId}`)) })
      for (const taskId of ['a', 'a', 'b']) runner.registerTask(task(taskId), 'parent')
      runner.onTaskCompleted('b')
    },
    [root],
  )
  expect(await host.rest()).toEqual(['timeout a', 'abort a'])
  expect(await host.exited).toEqual({ code: 0, signal: null, stderr: '' })
})
