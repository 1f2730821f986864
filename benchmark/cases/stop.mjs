// How soon a stop is proved, and how punctual a deadline is.

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { figure, inFreshHost, inTempDir, inTurn, median, printTable, timed } from '../harness.mjs'
import { load, STOPPERS } from '../peers.mjs'
import { sleepersIn } from '../sleepers.mjs'

const DEADLINE_MS = 100

export async function stopTrees(name) {
  const peer = await load(name)
  const stopOne = async (dir) => {
    const { bash, started, alive } = sleepersIn(dir)
    // The shell reaps its children, so that no peer has to wait for init to do it.
    const task = await peer.start(bash(`trap : TERM; for i in {1..9}; do "$@" & done; wait; wait`), { graceMs: 5000 })
    await started(9)
    await sleep(20)
    const { ms } = await timed(() => Promise.race([task.stop(), sleep(1000)]))
    const survivors = alive()
    for (const pid of survivors) process.kill(pid, 'SIGKILL')
    return survivors.length === 0 ? ms : null
  }
  const times = [await inTempDir(stopOne)]
  while (times.length < 30 && !times.includes(null)) times.push(await inTempDir(stopOne))
  return { ms: times.includes(null) ? null : median(times) }
}

export async function lateness(name, blockedMs) {
  const peer = await load(name)
  return inTempDir(async (dir) => {
    const file = join(dir, 'asked')
    const argv = ['bash', '-c', `trap 'echo $EPOCHREALTIME >"$0"; kill $!; exit' TERM; sleep 60 & wait`, file]
    const due = performance.timeOrigin + performance.now() + DEADLINE_MS
    const task = await peer.start(argv, { graceMs: 5000, timeoutMs: DEADLINE_MS })
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockedMs)
    await task.ended
    return { ms: Number(readFileSync(file, 'utf8')) * 1000 - due }
  })
}

export default async function report() {
  const row = async (label, measure, ...values) => {
    const results = await inTurn(3, STOPPERS, (name) => inFreshHost(import.meta.url, measure, name, ...values))
    return [label, ...Object.values(results).map(({ ms }) => (ms === null ? 'survivors' : figure(ms, 'ms')))]
  }
  printTable(
    'Stopping',
    ['', ...STOPPERS],
    [
      await row('An obedient tree of 10, until it is gone', stopTrees),
      await row('A deadline is late by, with an idle loop', lateness, 0),
      await row('A deadline is late by, with the loop blocked for 3 s', lateness, 3000),
    ],
  )
}
