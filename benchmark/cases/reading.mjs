// What it costs to read a log of coloured test output.

import { Supervisor } from '../../dist/index.js'
import {
  colouredFile,
  expectEqual,
  figure,
  inFreshHost,
  inTempDir,
  median,
  MiB,
  printTable,
  timed,
} from '../harness.mjs'

export async function readLog(stateDir, bytes) {
  const supervisor = new Supervisor({ stateDir, maxOutputBytes: Infinity })
  const { taskId } = await supervisor.run(['cat', colouredFile(stateDir, bytes)])
  const medianMs = async (count, work) => {
    const times = []
    while (times.length < count) times.push((await timed(work)).ms)
    return median(times)
  }
  const readAll = async () => {
    for (let cursor = 0, page; cursor < bytes; cursor = page.cursor) {
      page = await supervisor.read(taskId, { cursor, keep: 'head', maxBytes: 4 * MiB })
      expectEqual(page.text.includes('\x1b'), false)
    }
  }
  const search = async () => expectEqual((await supervisor.waitForOutput(taskId, /never \d+ there/)).outcome, 'ended')
  return {
    defaultMs: await medianMs(101, () => supervisor.read(taskId)),
    plainRate: bytes / 1000 / (await medianMs(5, readAll)),
    searchRate: bytes / 1000 / (await medianMs(3, search)),
  }
}

export default async function report() {
  const results = []
  for (const size of [16, 160])
    results.push(await inTempDir((dir) => inFreshHost(import.meta.url, readLog, dir, size * MiB)))
  const row = (label, key, unit) => [label, ...results.map((result) => figure(result[key], unit))]
  printTable(
    'Reading',
    ['', '16 MiB log', '160 MiB log'],
    [
      row('The default `read`', 'defaultMs', 'ms'),
      row('All of it as plain text, in 4 MiB pages', 'plainRate', 'MB/s'),
      row('`waitForOutput` with a RegExp that never matches', 'searchRate', 'MB/s'),
    ],
  )
}
