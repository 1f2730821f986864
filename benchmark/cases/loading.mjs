// `loadFromDisk` on a large store.

import { FunctionTask, Supervisor } from '../../dist/index.js'
import { expectEqual, figure, inFreshHost, inTempDir, inTurn, printTable, timed } from '../harness.mjs'

const retention = { maxFinishedTasks: Infinity }

async function fill(stateDir, count) {
  const supervisor = new Supervisor({ stateDir, retention })
  for (let made = 0; made < count; made++) {
    await supervisor.wait(supervisor.registerTask(new FunctionTask('a finished task', async () => 'its output')))
  }
  await supervisor.close()
}

export async function loadStore(stateDir, count) {
  const supervisor = new Supervisor({ stateDir, retention })
  const time = await timed(() => supervisor.loadFromDisk())
  expectEqual(supervisor.list(false).length, count)
  return time
}

export default async function report() {
  const results = []
  for (const count of [1000, 10_000]) {
    await inTempDir(async (dir) => {
      await fill(dir, count)
      results.push((await inTurn(5, [count], () => inFreshHost(import.meta.url, loadStore, dir, count)))[count])
    })
  }
  const row = (label, key) => [label, ...results.map((result) => figure(result[key], 'ms'))]
  printTable(
    'Loading a store',
    ['', '1,000 records', '10,000 records'],
    [row('Wall time', 'ms'), row('JavaScript time', 'busyMs')],
  )
}
