// Hosts that are killed at any moment and replaced, around tasks that outlive them. Each task
// counts aloud and then exits with a code of its own, so a lost byte or a wrong end shows.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Supervisor } from 'taskwarden'
import { eventually, mustWork } from './checks.mjs'
import { seeded } from '../random.mjs'

const HOSTS_AT_ONCE = 2
const COUNT = 20
const stateDir = join(tmpdir(), 'state')
const counting = (code) => `for n in $(seq ${COUNT}); do echo $n; sleep .03; done; exit ${code}`
const counted = Array.from({ length: COUNT }, (_, n) => `${n + 1}\n`).join('')

async function open() {
  const supervisor = new Supervisor({ stateDir, retention: { maxFinishedTasks: Infinity } })
  supervisor.on('warning', (error) => assert.fail(error))
  await supervisor.loadFromDisk()
  assert.deepEqual(await supervisor.reconcile(), [])
  return supervisor
}

/** Prints each task that it has started in the background, and each notification. */
async function oneHost({ pick }) {
  console.log('loading')
  const supervisor = await open()
  const anyTask = () => pick(supervisor.list())?.taskId ?? 'nobody'
  const start = async (code, detached) => {
    const options = { outliveHostMs: 60_000, metadata: code, detached, idleTimeoutMs: 60_000 }
    const { taskId } = await supervisor.spawn(counting(code), options)
    if (detached) console.log('started', taskId)
  }
  const steps = [
    () => supervisor.list().length < 6 && start(pick([0, 1, 7]), pick([true, true, false])),
    () => pick([() => supervisor.stop(anyTask()), () => supervisor.detach(anyTask()), () => sleep(20)])(),
    () => supervisor.waitForOutput(anyTask(), '5', { timeoutMs: 30 }),
    () => supervisor.inspect(anyTask()),
    () => supervisor.loadFromDisk().then(async () => assert.deepEqual(await supervisor.reconcile(), [])),
    async () => (await supervisor.takeNotifications()).forEach(({ task }) => console.log('notified', task.taskId)),
  ]
  for (let left = pick([10, 40, 1000]); left > 0; left--) await mustWork('a step', pick(steps))
  await pick([() => supervisor.close(), () => process.exit()])()
}

async function replaceHosts(random, end, said) {
  while (performance.now() < end) {
    const seed = String(Math.floor(random.next() * 2 ** 32))
    const host = spawn(process.execPath, [process.argv[1], 'host', seed], { stdio: ['ignore', 'pipe', 'inherit'] })
    let output = ''
    host.stdout.on('data', (text) => (output += text))
    // Its life counts from its first word, however long Node takes to start.
    const life = random.pick([10, 100, 1500]) * random.next()
    host.stdout.once('data', () => setTimeout(() => host.kill('SIGKILL'), life).unref())
    const [code, signal] = await once(host, 'close')
    assert(code === 0 || signal === 'SIGKILL', `A host ended with ${signal ?? code}`)
    for (const [, what, taskId] of output.matchAll(/^(\w+) (\S+)\n/gm)) said[what].push(taskId)
    said.hosts++
  }
}

async function checkTask(supervisor, { taskId }, started) {
  const { status, stopCause, exitCode, metadata, cleanup } = await supervisor.wait(taskId)
  const output = await supervisor.readOutput(taskId)
  // If its host died during the start, a task has no log, and says how much is missing.
  const isCutShort = !started.includes(taskId) && /^\[\.\.\. \d+ bytes omitted \.\.\.\]\n$/.test(output)
  const isStopped = ['request', 'shutdown'].includes(stopCause) && (counted.startsWith(output) || isCutShort)
  if (status === 'killed') assert(isStopped, JSON.stringify({ stopCause, output }))
  else assert.deepEqual({ taskId, exitCode, output }, { taskId, exitCode: metadata, output: counted })
  assert.notEqual(cleanup, 'unconfirmed')
}

if (process.argv[2] === 'host') {
  await oneHost(seeded(Number(process.argv[3])))
} else {
  const { seed, seconds } = JSON.parse(process.argv[2])
  const [random, end] = [seeded(seed), performance.now() + seconds * 1000]
  const said = { started: [], notified: [], hosts: 0 }
  await Promise.all(Array.from({ length: HOSTS_AT_ONCE }, () => replaceHosts(random.fork(), end, said)))

  const supervisor = await open()
  const tasks = supervisor.list(false)
  await Promise.all(tasks.map((task) => checkTask(supervisor, task, said.started)))
  said.notified.push(...(await supervisor.takeNotifications()).map(({ task }) => task.taskId))
  await supervisor.close()
  assert(said.started.length > 0 && said.started.every((taskId) => supervisor.getTask(taskId)))
  assert.equal(new Set(said.notified).size, said.notified.length, 'a task was notified twice')
  const ofHolders = () => readdirSync(join(stateDir, 'owners')).filter((name) => name.startsWith('holder-'))
  await eventually('files of holders are left', ofHolders)
  console.log(`  hosts ${said.hosts}, tasks ${tasks.length}, notified ${said.notified.length}`)
}
