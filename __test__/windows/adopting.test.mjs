import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, family, isAlive, notUnderWine, pidsOf, supervise } from './helpers.mjs'

async function startFamily(t, command, count) {
  const supervisor = supervise(t)
  const { taskId } = await supervisor.spawn(command, { stdin: 'pipe' })
  const listed = async (id) => (await supervisor.processes(id)).map(({ pid }) => pid)
  return { supervisor, taskId, listed, pids: await pidsOf(supervisor, taskId, count) }
}

test('processes gives each one with its parent and program', async (t) => {
  const { supervisor, taskId, pids } = await startFamily(t, family(3), 3)
  const entries = await supervisor.processes(taskId)
  assert.deepEqual(
    entries.map(({ pid, parentPid }) => [pid, parentPid]),
    pids.map((pid, index) => [pid, pids[index - 1] ?? process.pid]),
  )
  for (const { command } of entries) assert.match(command, /node\.exe/i)
  await supervisor.stop(taskId)
  assert.deepEqual(await supervisor.processes(taskId), [])
})

test('processes gives whole command lines', notUnderWine("Wine 8 cannot tell another's command line"), async (t) => {
  const { supervisor, taskId } = await startFamily(t, family(2), 2)
  assert.match((await supervisor.processes(taskId))[1].command, /family\.cjs"? 1 stay$/)
})

test('an adopted process is stopped with its earlier descendants, and its parent runs on', async (t) => {
  const { supervisor, taskId, listed, pids } = await startFamily(t, family(3), 3)
  const child = await supervisor.adopt(pids[1], { parentId: taskId })
  assert.deepEqual([child.pid, child.containment], [pids[1], 'group'])
  assert.deepEqual(await listed(child.taskId), pids.slice(1))
  const { status, cleanup, signal } = await supervisor.stop(child.taskId)
  assert.deepEqual([status, cleanup, signal], ['killed', 'confirmed', 'SIGKILL'])
  assert.deepEqual(pids.filter(isAlive), [pids[0]])
  assert.equal(supervisor.getTask(taskId).status, 'running')
})

test('an adopted task holds later descendants, and ends with the last of them', async (t) => {
  const { supervisor, taskId, listed } = await startFamily(t, family(3, 'wait'), 2)
  const [, founder] = await listed(taskId)
  const child = await supervisor.adopt(founder, { parentId: taskId })
  await supervisor.write(taskId, '\n')
  const [, , late] = await pidsOf(supervisor, taskId, 3)
  process.kill(founder)
  await eventually('the orphan alone', async () => String(await listed(child.taskId)) === String(late))
  assert.equal(supervisor.getTask(child.taskId).status, 'running')
  process.kill(late)
  const { exitCode, cleanup } = await supervisor.wait(child.taskId)
  assert.deepEqual([exitCode, cleanup], [1, 'confirmed'])
})

test("what is not the task's to give is refused and left alone", async (t) => {
  const { supervisor, taskId, pids } = await startFamily(t, family(1), 1)
  const other = await supervisor.spawn(family(1))
  const cases = [
    [other.pid, /does not descend/],
    [pids[0], /first process/],
    [0x7ffffff0, /not running/],
  ]
  for (const [pid, message] of cases) {
    await assert.rejects(supervisor.adopt(pid, { parentId: taskId }), { code: 'NOT_OWNED', message })
  }
  await supervisor.stop(taskId)
  assert.equal(isAlive(other.pid), true)
})
