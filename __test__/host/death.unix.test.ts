import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { Worker } from 'node:worker_threads'
import { expect, test } from 'vitest'
import { isLinux, root, sleepers, startHost, tempDir } from '../helpers'

const stubbornTree = (S) => `trap '' TERM; ${isLinux ? `(setsid ${S} >/dev/null 2>&1 &)` : `(${S} &)`}; exec ${S}`

test.each([
  ['SIGKILL', { signal: 'SIGKILL' }],
  ['exit', { code: 0 }],
  ['abort', { signal: 'SIGABRT' }],
  ['throw', { code: 1 }],
])('the tree goes when the host ends by %s, even if it ignores TERM', async (ending, exit) => {
  const { S, started, alive } = sleepers()
  const main = async ({ Supervisor }, command, ending) => {
    await new Supervisor({ killGracePeriodMs: 100 }).spawn(command)
    process.stdin.once('data', () => {
      if (ending === 'throw') throw new Error('a crash')
      if (ending === 'SIGKILL') process.kill(process.pid, ending)
      process[ending]()
    })
  }
  const host = startHost(main, [stubbornTree(S), ending], { prefix: ['sh', '-c', 'ulimit -c 0; exec "$@"', 'sh'] })
  await started(2)
  host.child.stdin.write('now')
  expect(await host.exited).toMatchObject(exit)
  await expect.poll(alive).toEqual([])
})

test('the tree is asked first, and has its grace', async () => {
  const cwd = tempDir()
  const main = async ({ Supervisor }, command, cwd) => {
    const supervisor = new Supervisor({ killGracePeriodMs: 60_000 })
    say(await supervisor.waitForOutput((await supervisor.spawn(command, { cwd })).taskId, 'ready'))
  }
  const host = startHost(main, [`trap 'sleep .2; touch tidied' TERM; sleep 120 & echo ready; wait`, cwd])
  await host.next()
  await host.kill()
  await expect.poll(() => readdirSync(cwd)).toEqual(['tidied'])
})

test.each([
  ['is terminated', 'setInterval(() => {}, 1000)', (worker) => worker.terminate()],
  [
    'is terminated in a busy loop',
    'for (const end = Date.now() + 60_000; Date.now() < end; );',
    (worker) => worker.terminate(),
  ],
  ['exits', `parentPort.once('message', () => process.exit())`, (worker) => worker.postMessage('now')],
])('the tree goes when its worker %s', async (_, then, end) => {
  const { S, started, alive } = sleepers()
  const script = `
    const { parentPort, workerData: [root, command] } = require('node:worker_threads')
    const supervisor = new (require(root).Supervisor)({ killGracePeriodMs: 100 })
    supervisor.spawn(command).then(({ taskId }) => { supervisor.wait(taskId); ${then} })`
  const worker = new Worker(script, { eval: true, workerData: [root, stubbornTree(S)] })
  await started(2)
  await Promise.all([once(worker, 'exit'), end(worker)])
  await expect.poll(alive).toEqual([])
})

test('leftovers do not keep the host alive, and go with it', async () => {
  const { S, argv, started, alive } = sleepers()
  const main = ({ Supervisor }, command, file) => new Supervisor().run(command, { env: { file } })
  const host = startHost(main, [`${S} & until [ -s "$file" ]; do sleep .01; done`, argv[1]])
  expect(await host.exited).toMatchObject({ code: 0 })
  await started()
  await expect.poll(alive).toEqual([])
})
