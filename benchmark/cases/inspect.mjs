// How soon `waitFor` wakes, and what `inspect` costs.

import { Supervisor } from '../../dist/index.js'
import { expectEqual, figure, inFreshHost, median, ownCpuMs, printTable, timed } from '../harness.mjs'

const ROUNDS = 9

/** From the time that the command prints, just before it reaches its state, until the wake. */
export async function wakeDelay(reason, prompt = '') {
  const supervisor = new Supervisor()
  const listen = `require('node:net').createServer().listen(0, '127.0.0.1')`
  const read = `process.stdout.write('${prompt}'); process.stdin.resume()`
  const [code, conditions] = reason === 'port' ? [listen, { port: true }] : [read, { input: true }]
  const times = []
  for (let round = 0; round < ROUNDS; round++) {
    const script = `setTimeout(() => { console.log(Date.now() + ''); ${code} }, ${100 + round * 7})`
    const { taskId } = await supervisor.spawn([process.execPath, '-e', script], { pty: true })
    const wake = await supervisor.waitFor(taskId, conditions)
    const now = Date.now()
    expectEqual(wake.reason, reason)
    times.push(now - Number.parseInt((await supervisor.read(taskId)).text))
    await supervisor.stop(taskId)
  }
  return { typical: median(times), worst: Math.max(...times) }
}

export async function inspectTree(count) {
  const supervisor = new Supervisor()
  const command = `for i in {2..${count}}; do sleep 120 & done; echo up; wait`
  const { taskId } = await supervisor.spawn(['bash', '-c', command], { pty: true })
  await supervisor.waitForOutput(taskId, 'up')
  await supervisor.waitFor(taskId, { quietMs: 500 })
  const [cpuBefore, times] = [ownCpuMs(), []]
  for (let round = 0; round < 50; round++) {
    times.push(await timed(async () => expectEqual((await supervisor.inspect(taskId)).processCount, count)))
  }
  const cpuMs = (ownCpuMs() - cpuBefore) / times.length
  await supervisor.close()
  return { ms: median(times.map((time) => time.ms)), busyMs: median(times.map((time) => time.busyMs)), cpuMs }
}

export default async function report() {
  const wakes = []
  for (const [label, ...values] of [
    ['A prompt', 'input', 'Name? '],
    ['A reader that has printed no prompt', 'input'],
    ['A port', 'port'],
  ]) {
    const { typical, worst } = await inFreshHost(import.meta.url, wakeDelay, ...values)
    wakes.push([label, figure(typical, 'ms'), figure(worst, 'ms')])
  }
  printTable('Until `waitFor` wakes', ['', 'Median', `Worst of ${ROUNDS}`], wakes)

  const trees = [
    await inFreshHost(import.meta.url, inspectTree, 20),
    await inFreshHost(import.meta.url, inspectTree, 200),
  ]
  const row = (label, key) => [label, ...trees.map((tree) => figure(tree[key], 'ms'))]
  printTable(
    'One `inspect`',
    ['', '20 processes', '200 processes'],
    [
      row('Until the answer', 'ms'),
      row('CPU of our threads and the keeper', 'cpuMs'),
      row('On the JavaScript thread', 'busyMs'),
    ],
  )
}
