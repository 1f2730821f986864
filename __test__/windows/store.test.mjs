import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { eventually, family, pidsOf, startHost, supervise, tempDir } from './helpers.mjs'

/** Fails the test if the store warns. */
async function open(t, stateDir) {
  const supervisor = supervise(t, { stateDir })
  const warnings = []
  supervisor.on('warning', (error) => warnings.push(error.message))
  t.after(() => assert.deepEqual(warnings, []))
  await supervisor.loadFromDisk()
  return supervisor
}

async function finish(supervisor, command, taskId) {
  await supervisor.spawn(command, { taskId })
  return supervisor.wait(taskId)
}

test('a record and its log outlast their supervisor', async (t) => {
  const stateDir = tempDir(t)
  const first = await open(t, stateDir)
  const ended = await finish(first, 'echo kept&& exit 3', 'job')
  const { outputPath } = await first.getOutputSnapshot('job', 10)
  assert.equal(outputPath, join(stateDir, 'tasks', 'job', 'output.log'))
  assert.equal(readFileSync(outputPath, 'utf8'), 'kept\r\n')
  await first.close()

  const second = await open(t, stateDir)
  assert.deepEqual(second.getTask('job'), ended)
  assert.equal((await second.read('job')).text, 'kept\n')
})

test('ids that Windows forbids or confuses as file names are stored apart', async (t) => {
  const stateDir = tempDir(t)
  const ids = ['CON', 'nul', 'com1', 'aux.txt', 'a:b', 'a\\b', 'a.', 'a ', 'a', '..', '*?', 'x'.repeat(300)]
  const first = await open(t, stateDir)
  await Promise.all(ids.map((id, index) => finish(first, `echo task ${index}`, id)))
  await first.close()

  const second = await open(t, stateDir)
  for (const [index, id] of ids.entries()) assert.equal((await second.read(id)).text, `task ${index}\n`, id)
})

test('an id that differs only in case from a stored one destroys nothing', async (t) => {
  const stateDir = tempDir(t)
  const first = supervise(t, { stateDir })
  const warned = once(first, 'warning')
  for (const id of ['job', 'JOB']) await finish(first, `echo ${id}`, id)
  assert.equal((await warned)[0].code, 'STORE_FAILED')
  assert.equal((await first.read('JOB')).text, 'JOB\n')
  await first.remove('JOB')
  await first.close()
  assert.equal((await (await open(t, stateDir)).read('job')).text, 'job\n')
})

test('an id can be used again, and a task removed, after its log has been read', async (t) => {
  const stateDir = tempDir(t)
  const supervisor = await open(t, stateDir)
  for (const word of ['first', 'second']) {
    await finish(supervisor, `echo ${word}`, 'job')
    assert.equal((await supervisor.read('job')).text, `${word}\n`)
  }
  await supervisor.spawn(family(1), { taskId: 'live' })
  await pidsOf(supervisor, 'live', 1)
  await Promise.all([supervisor.remove('job'), supervisor.remove('live')])
  assert.deepEqual(readdirSync(join(stateDir, 'tasks')), [])
})

test("a second supervisor leaves a live host's task alone, and finds it lost after a kill", async (t) => {
  const stateDir = tempDir(t)
  const { host, exited, pids } = await startHost(t, { stateDir })
  const log = join(stateDir, 'tasks', 'work', 'output.log')
  await eventually('the log', () => readFileSync(log, 'utf8').includes(`pid ${pids[2]};`))

  const second = await open(t, stateDir)
  assert.deepEqual(await second.reconcile(), [])
  assert.equal(second.getTask('work').status, 'running')
  assert.deepEqual(await pidsOf(second, 'work', 3), pids)

  host.kill('SIGKILL')
  await exited
  // Windows may take a moment to undo the locks of a process that has died.
  const lost = await eventually('the lock to go', async () => (await second.reconcile())[0])
  assert.deepEqual([lost.taskId, lost.status], ['work', 'lost'])
  assert.deepEqual(await pidsOf(second, 'work', 3), pids)
  assert.equal((await open(t, stateDir)).getTask('work').status, 'lost')
})
