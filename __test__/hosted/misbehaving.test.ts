import { PassThrough } from 'node:stream'
import { FunctionTask, ProcessTask, SubagentTask } from 'taskwarden'
import { expect, test, vi } from 'vitest'
import { eventsOf, supervise } from '../helpers'

const succeeds = () => new FunctionTask('succeeds', async () => {})
const boom = () => {
  throw new Error('boom')
}

test('a field of toInfo that throws costs a warning, and no event', async () => {
  const supervisor = supervise()
  const events = eventsOf(supervisor)
  const toInfo = (base) => Object.defineProperty(base, 'progress', { get: boom, enumerable: true })
  const ended = await supervisor.wait(supervisor.registerTask(Object.assign(succeeds(), { toInfo })))
  expect(ended.status).toBe('completed')
  expect(new Set(events.map(([name]) => name))).toEqual(new Set(['warning', 'start', 'end']))
})

test('a listener to warnings can look at the task whose toInfo throws', () => {
  const supervisor = supervise()
  const taskId = supervisor.registerTask(Object.assign(succeeds(), { toInfo: boom }))
  const listener = vi.fn((_, taskId) => supervisor.getTask(taskId))
  supervisor.on('warning', listener).getTask(taskId)
  expect(listener).toHaveBeenCalledOnce()
})

test('a thrown value that cannot be looked at still fails the task', async () => {
  const supervisor = supervise()
  const taskId = supervisor.registerTask(new FunctionTask('throws', () => Promise.reject(new Proxy({}, { get: boom }))))
  expect(await supervisor.wait(taskId)).toMatchObject({
    status: 'failed',
    stopReason: 'An unprintable value was thrown',
  })
})

test('a start that returned just before the stop has not acknowledged it', async () => {
  const supervisor = supervise({ killGracePeriodMs: 1 })
  const taskId = supervisor.registerTask(Object.assign(succeeds(), { start() {} }))
  await new Promise(process.nextTick)
  await new Promise(process.nextTick)
  expect(await supervisor.stop(taskId)).toMatchObject({ status: 'killed', cleanup: 'unconfirmed' })
})

const exited = (members?) => ({
  pid: 7,
  stdout: new PassThrough(),
  stderr: new PassThrough(),
  wait: async () => 0,
  kill: vi.fn(async () => {}),
  dispose() {},
  ...members,
})

test('a process that has exited is not signalled while its streams are still open', async () => {
  const supervisor = supervise({ killGracePeriodMs: 0 })
  const process = exited()
  const taskId = supervisor.registerTask(new ProcessTask(process, 'true', 'exits'))
  await new Promise(setImmediate)
  expect(await supervisor.stop(taskId)).toMatchObject({ exitCode: 0, cleanup: 'confirmed' })
  expect(process.kill).not.toHaveBeenCalled()
})

test.each([
  ['process.stdout must be a Readable, not null', () => new ProcessTask(exited({ stdout: null }), '', '')],
  ['process must be a process with the methods', () => new ProcessTask(exited({ wait: undefined }), '', '')],
  ['handle.completion must be a promise', () => new SubagentTask({}, '', new AbortController())],
  ['abortController must be an AbortController', () => new SubagentTask({ completion: Promise.resolve() }, '')],
  ['work must be a function', () => new FunctionTask('', Promise.resolve())],
])('a task that could not be run or stopped is refused: %s', (message, construct) => {
  expect(construct).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) }),
  )
})
