// Whether memory, descriptors and disk stay flat.

import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Supervisor } from '../../dist/index.js'
import { expectEqual, figure, inFreshHost, inTempDir, MiB, printTable, proc } from '../harness.mjs'

function usage(stateDir) {
  gc()
  const sizeOf = (file) => statSync(join(stateDir, file), { throwIfNoEntry: false })?.size ?? 0
  const disk = readdirSync(join(stateDir, 'tasks'), { recursive: true })
    .filter((file) => file.includes('.'))
    .map((file) => sizeOf(join('tasks', file)))
  return [process.memoryUsage.rss() / MiB, proc.descriptors(), disk.reduce((sum, size) => sum + size, 0) / MiB]
}

export async function manyTasks(stateDir) {
  const supervisor = new Supervisor({ stateDir })
  const rows = []
  for (let count = 1; count <= 10_000; count++) {
    expectEqual((await supervisor.wait((await supervisor.spawn(['/bin/echo', 'hi'])).taskId)).status, 'completed')
    if (![2000, 6000, 10_000].includes(count)) continue
    // Retention deletes in the background.
    await sleep(100)
    rows.push([`${figure(count)} background tasks in a row`, ...usage(stateDir)])
  }
  return rows
}

export async function muchOutput(stateDir) {
  const supervisor = new Supervisor({ stateDir, onOutputLimit: 'truncate' })
  const script = 'while read -r size; do yes | head -c $size; echo; echo "after $size"; done'
  const { taskId } = await supervisor.spawn(script, { stdin: 'pipe' })
  const rows = []
  for (const [size, total] of [
    ['1G', 1],
    ['4G', 5],
    ['5G', 10],
  ]) {
    await supervisor.write(taskId, `${size}\n`)
    while (!(await supervisor.readOutput(taskId, 20)).includes(`after ${size}`)) await sleep(50)
    rows.push([`${total} GiB through \`truncate\``, ...usage(stateDir)])
  }
  return rows
}

export default async function report() {
  const rows = []
  for (const work of [manyTasks, muchOutput])
    rows.push(...(await inTempDir((dir) => inFreshHost(import.meta.url, work, dir))))
  const shown = rows.map(([label, memory, descriptors, disk]) => [
    label,
    figure(memory, 'MiB'),
    descriptors,
    figure(disk, 'MiB'),
  ])
  printTable('Endurance', ['After', 'Host RSS', 'Descriptors', 'Disk'], shown)
}
