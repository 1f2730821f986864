import { AsyncLocalStorage } from 'node:async_hooks'
import { FunctionTask } from 'taskwarden'
import { expect, test } from 'vitest'
import { supervise } from '../helpers'

function tenants() {
  const tenant = new AsyncLocalStorage()
  const seen = {}
  const note = (name) => () => void (seen[name] = tenant.getStore())
  return { tenant, seen, note, supervisor: tenant.run('host', supervise) }
}

test("a command's callbacks and events run in the async context that started it", async () => {
  const { tenant, seen, note, supervisor } = tenants()
  supervisor.on('end', note('end'))
  await tenant.run('ours', () => supervisor.run('echo hi', { onStart: note('onStart'), onOutput: note('onOutput') }))
  expect(seen).toEqual({ onStart: 'ours', onOutput: 'ours', end: 'ours' })
})

test("a task that another caller detaches and stops does not see that caller's context", async () => {
  const { tenant, seen, note, supervisor } = tenants()
  const task = new FunctionTask('stuck', ({ signal }) => new Promise(() => (signal.onabort = note('abort'))))
  Object.assign(task, { onDetach: note('onDetach'), forceStop: note('forceStop') })
  const taskId = tenant.run('ours', () => supervisor.registerTask(task, { detached: false, killGracePeriodMs: 1 }))
  await supervisor.wait(taskId, 0)
  await tenant.run('theirs', () => supervisor.stop(supervisor.detach(taskId).taskId))
  expect(seen).toEqual({ onDetach: 'ours', abort: 'ours', forceStop: 'ours' })
})
