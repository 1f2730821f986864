import { getEventListeners } from 'node:events'
import { expect, test } from 'vitest'
import { eventsOf, node, supervise } from '../helpers'

test('start comes first, then the output, then end, and only then the promise', async () => {
  const supervisor = supervise()
  const events = eventsOf(supervisor, ['start', 'output', 'end'])
  const { taskId, pid } = await supervisor.run(node('process.stderr.write("hi")'))
  expect(events).toMatchObject([
    ['start', { taskId, pid, status: 'running', exitCode: null, cleanup: 'pending' }],
    ['output', { taskId, stream: 'stderr', text: 'hi', skippedBytes: 0 }],
    ['end', { taskId, pid, status: 'completed', exitCode: 0 }],
  ])
})

test('a listener that throws or rejects is a warning, and the next one is still called', async () => {
  const supervisor = supervise()
  const fail = (message) => () => {
    throw new Error(message)
  }
  supervisor.on('start', fail('start')).on('end', async () => fail('end')())
  supervisor.on('warning', fail('warning'))
  const events = eventsOf(supervisor, ['end', 'warning'])
  const result = await supervisor.run(node('process.stdout.write("x")'), {
    onStart: fail('onStart'),
    onOutput: fail('onOutput'),
  })
  expect(result).toMatchObject({ status: 'completed', output: 'x' })
  const heard = events.map(([name, value, taskId]) => (name === 'end' ? name : [value.message, taskId]))
  expect(heard).toEqual([
    ['onStart', result.taskId],
    ['start', result.taskId],
    ['onOutput', result.taskId],
    'end',
    ['end', result.taskId],
  ])
})

test('a listener can call back in, and finds the slot free at end', async () => {
  const supervisor = supervise({ maxRunningTasks: 1 })
  const next = new Promise((resolve) => supervisor.once('end', () => resolve(supervisor.spawn(node('')))))
  supervisor.once('start', ({ taskId }) => supervisor.stop(taskId))
  await supervisor.spawn(node('setTimeout(() => {}, 120_000)'))
  expect(await supervisor.wait((await next).taskId)).toMatchObject({ status: 'completed' })
})

test('many tasks share one signal, and leave no listener on it', async () => {
  const supervisor = supervise()
  const { signal } = new AbortController()
  const onabort = (signal.onabort = () => {})
  const running = Array.from({ length: 12 }, () => supervisor.run('exit 0', { signal }))
  expect(getEventListeners(signal, 'abort')).toHaveLength(2)
  await Promise.all(running)
  expect([getEventListeners(signal, 'abort').length, signal.onabort]).toEqual([1, onabort])
})
