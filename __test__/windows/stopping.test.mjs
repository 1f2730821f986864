import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, family, isAlive, node, pidsOf, startHost, supervise, tempDir } from './helpers.mjs'

const allGone = (pids) => eventually(`${pids} to end`, () => !pids.some(isAlive))

test('a stop ends detached grandchildren, without waiting out a grace', { timeout: 100_000 }, async (t) => {
  const supervisor = supervise(t, { killGracePeriodMs: 600_000 })
  const { taskId } = await supervisor.spawn(family(3))
  const pids = await pidsOf(supervisor, taskId, 3)
  assert.deepEqual(pids.filter(isAlive), pids)
  const { status, cleanup, exitCode, signal } = await supervisor.stop(taskId)
  assert.deepEqual([status, cleanup, exitCode, signal], ['killed', 'confirmed', null, 'SIGKILL'])
  assert.deepEqual(pids.filter(isAlive), [])
})

test('a wide tree is listed in full, and is stopped while it still grows', async (t) => {
  const supervisor = supervise(t)
  // Each cmd.exe waits for input, and so expires with its parent.
  const spawner = node(`
    for (let i = 0; i < 60; i++) fs.writeSync(1, 'pid ' + child_process.spawn('cmd.exe').pid + ';')
    setTimeout(process.exit, 120_000)`)
  const { taskId } = await supervisor.spawn(spawner)
  const early = await pidsOf(supervisor, taskId, 20)
  const listed = (await supervisor.processes(taskId)).map(({ pid }) => pid)
  assert.deepEqual(
    early.filter((pid) => !listed.includes(pid)),
    [],
  )
  assert.equal((await supervisor.stop(taskId)).cleanup, 'confirmed')
  assert.deepEqual(listed.filter(isAlive), [])
})

test('leftovers run on with their output captured, until they are stopped', async (t) => {
  const supervisor = supervise(t)
  const { taskId, status, cleanup } = await supervisor.run(family(3, 'leave'))
  assert.deepEqual([status, cleanup], ['completed', 'pending'])
  const [, ...leftovers] = await pidsOf(supervisor, taskId, 3)
  assert.deepEqual(leftovers.filter(isAlive), leftovers)
  const stopped = await supervisor.stop(taskId)
  assert.deepEqual([stopped.status, stopped.cleanup, leftovers.filter(isAlive)], ['completed', 'confirmed', []])
})

test('cleanup is confirmed when the last leftover ends, and no sooner', async (t) => {
  const supervisor = supervise(t)
  const { taskId } = await supervisor.run(family(3, 'leave'))
  const [, child, grandchild] = await pidsOf(supervisor, taskId, 3)
  process.kill(child)
  await eventually('one process', async () => (await supervisor.processes(taskId)).length === 1)
  assert.equal(supervisor.getTask(taskId).cleanup, 'pending')
  process.kill(grandchild)
  await eventually('the proof', () => supervisor.getTask(taskId).cleanup === 'confirmed')
})

test('a deadline is kept while the event loop is blocked', async (t) => {
  const supervisor = supervise(t)
  const { taskId, pid } = await supervisor.spawn(family(1), { timeoutMs: 3000 })
  const limit = Date.now() + 60_000
  while (isAlive(pid) && Date.now() < limit) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)
  assert.equal(isAlive(pid), false)
  const { status, stopCause, startedAt, endedAt } = await supervisor.wait(taskId)
  assert.deepEqual([status, stopCause], ['timed_out', 'deadline'])
  assert.ok(endedAt - startedAt > 2900, `ended after ${endedAt - startedAt} ms`)
})

test('a flood is stopped at the cap', async (t) => {
  const supervisor = supervise(t)
  const flood = node('for (let i = 0; i < 1e5; i++) fs.writeSync(1, "y\\n".repeat(5000))')
  const { taskId, pid, status, stopCause, cleanup } = await supervisor.run(flood, { maxOutputBytes: 2 << 20 })
  assert.deepEqual([status, stopCause, cleanup, isAlive(pid)], ['killed', 'output-limit', 'confirmed', false])
  assert.equal((await supervisor.getOutputSnapshot(taskId, 10)).outputSizeBytes, 2 << 20)
})

test('with truncate, a flood runs to its end and keeps both ends', async (t) => {
  const dir = tempDir(t)
  const flood = node(
    'console.log("START"); for (let i = 0; i < 2000; i++) fs.writeSync(1, "y\\n".repeat(5000)); console.log("END")',
  )
  for (const stateDir of [undefined, dir]) {
    const options = { maxOutputBytes: 2 << 20, onOutputLimit: 'truncate' }
    const supervisor = supervise(t, { stateDir })
    supervisor.on('warning', assert.ifError)
    const { status, output } = await supervisor.run(flood, options)
    assert.equal(status, 'completed')
    assert.match(output, /^START\n[^]*\nEND\n$/)
  }
})

test('a signal kills, or says that Windows cannot send it', async (t) => {
  const supervisor = supervise(t)
  const { taskId } = await supervisor.spawn(family(1))
  assert.throws(() => supervisor.sendSignal(taskId, 'SIGHUP'), { code: 'INVALID_ARGUMENT', message: /on Windows/ })
  assert.throws(() => supervisor.sendSignal(taskId, 'SIGINT'), { code: 'INVALID_ARGUMENT', message: /terminal/ })
  supervisor.sendSignal(taskId, 'SIGTERM')
  const { status, signal } = await supervisor.wait(taskId)
  assert.deepEqual([status, signal], ['failed', 'SIGKILL'])
})

test('the tree is gone when the host is killed', async (t) => {
  const { host, pids } = await startHost(t)
  assert.deepEqual(pids.filter(isAlive), pids)
  host.kill('SIGKILL')
  await allGone(pids)
})

test('the tree is gone when the host calls process.exit', async (t) => {
  const { host, exited, pids } = await startHost(t)
  host.stdin.write('\n')
  assert.deepEqual(await exited, [0, null])
  await allGone(pids)
})

test('the tree is gone when its worker is terminated, and the host lives on', async (t) => {
  const { host, exited, nextLine, pids } = await startHost(t, { inWorker: true })
  host.stdin.write('\n')
  assert.equal(await nextLine(), 'terminated')
  await allGone(pids)
  host.stdin.end()
  assert.deepEqual(await exited, [0, null])
})
