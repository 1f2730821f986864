import { FunctionTask } from 'taskwarden'
import { expect, test } from 'vitest'
import { node, supervise, untilStopped } from '../helpers'

const sleeps = node('setTimeout(() => {}, 120_000)')
const ids = (tasks) => tasks.map((task) => task.taskId)

test('look-ups on an unknown id give nothing and create nothing', async () => {
  const supervisor = supervise()
  for (const method of [
    'getTask',
    'wait',
    'waitForForegroundRelease',
    'detach',
    'stop',
    'stopByUser',
    'remove',
    'activity',
  ]) {
    expect(await supervisor[method]('nobody')).toBeUndefined()
  }
  expect(await supervisor.processes('nobody')).toEqual([])
  expect(await supervisor.readOutput('nobody')).toBe('')
  expect(await supervisor.read('nobody')).toEqual({ text: '', cursor: 0, omittedBytes: 0, binary: false })
  expect(await supervisor.getOutputSnapshot('nobody', 10)).toMatchObject({ preview: '', fullOutputAvailable: false })
  expect([supervisor.isToolAllowed('nobody', 'read'), supervisor.list(false)]).toEqual([false, []])
})

test('list is oldest first, and leaves out finished foreground tasks', async () => {
  const supervisor = supervise()
  await supervisor.run('exit 0', { taskId: 'foreground' })
  await supervisor.spawn('exit 0', { taskId: 'finished' })
  await supervisor.wait('finished')
  await supervisor.spawn(sleeps, { taskId: 'running' })
  supervisor.registerTask(untilStopped(), { taskId: 'function' })
  expect(ids(supervisor.list())).toEqual(['running', 'function'])
  expect(ids(supervisor.list(false))).toEqual(['finished', 'running', 'function'])
  expect(ids(supervisor.list(false, 1))).toEqual(['finished'])
  expect(supervisor.getTask('foreground')).toMatchObject({ status: 'completed' })
})

test('the limit counts every kind of background task, even one that is still starting', async () => {
  const supervisor = supervise({ maxRunningTasks: 2 })
  supervisor.registerTask(untilStopped())
  const [first, second] = await Promise.allSettled([supervisor.spawn(sleeps), supervisor.spawn(sleeps)])
  expect(second.reason).toMatchObject({ code: 'TASK_LIMIT_EXCEEDED', failureClass: 'budget-exhausted' })
  expect(await supervisor.run('exit 0')).toMatchObject({ status: 'completed' })
  await supervisor.stop(first.value.taskId)
  expect(await supervisor.spawn(sleeps)).toMatchObject({ status: 'running' })
})

test('an id is refused while its task runs, and starts afresh afterwards', async () => {
  const supervisor = supervise()
  await supervisor.spawn(sleeps, { taskId: 'mine', timeoutMs: 100_000 })
  await expect(supervisor.run('echo new', { taskId: 'mine' })).rejects.toMatchObject({ code: 'DUPLICATE_TASK_ID' })
  await supervisor.stop('mine')
  await expect(supervisor.run(['no-such-program'], { taskId: 'mine' })).rejects.toMatchObject({ code: 'SPAWN_FAILED' })
  expect(supervisor.getTask('mine')).toMatchObject({ status: 'killed' })
  expect(await supervisor.run('echo new', { taskId: 'mine' })).toMatchObject({ status: 'completed', output: 'new\n' })
})

test('remove stops the task and forgets it', async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.spawn(sleeps)
  const [ended] = await Promise.all([supervisor.wait(taskId), supervisor.remove(taskId)])
  expect(ended).toMatchObject({ status: 'killed', cleanup: 'confirmed' })
  expect([supervisor.getTask(taskId), supervisor.list(false)]).toEqual([undefined, []])
})

test('the oldest finished tasks are dropped, and never a running one', async () => {
  const supervisor = supervise({ retention: { maxFinishedTasks: 2 } })
  await supervisor.spawn(sleeps, { taskId: 'running' })
  for (const taskId of ['a', 'b', 'c', 'd']) {
    await supervisor.wait(supervisor.registerTask(new FunctionTask('', async () => taskId), { taskId }))
  }
  await expect.poll(() => ids(supervisor.list(false))).toEqual(['running', 'c', 'd'])
})

test('run gets its output even when nothing is kept', async () => {
  const supervisor = supervise({ retention: { maxFinishedTasks: 0 } })
  const { taskId, output } = await supervisor.run('echo hi')
  expect(output).toBe('hi\n')
  await expect.poll(() => supervisor.getTask(taskId)).toBeUndefined()
})

test('a snapshot is a copy, and metadata comes back as it was given', async () => {
  const supervisor = supervise()
  const metadata = { z: [1.5, null, '\ud800'], a: { __proto__: null, big: 1e300 } }
  const task = await supervisor.spawn(sleeps, { metadata })
  task.metadata.z.length = 0
  expect(JSON.stringify(supervisor.getTask(task.taskId).metadata)).toBe(JSON.stringify(metadata))
})

test('await using closes the supervisor', async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.spawn(sleeps)
  await supervisor[Symbol.asyncDispose]()
  expect(supervisor.getTask(taskId)).toMatchObject({ status: 'killed', stopCause: 'shutdown', cleanup: 'confirmed' })
})
