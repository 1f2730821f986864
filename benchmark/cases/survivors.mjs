// Trees that are hard to stop, and hosts that die. Each cell counts what was left, or a hang.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Worker } from 'node:worker_threads'
import { hostArguments, inFreshHost, inTempDir, printTable } from '../harness.mjs'
import { load, STOPPERS } from '../peers.mjs'
import { sleepersIn } from '../sleepers.mjs'

const graceMs = 300
const PATIENCE_MS = 3000
const STUBBORN = `trap '' TERM; exec "$@"`
const DETACHING = `child_process.spawn(process.argv[1], [process.argv[2]], { detached: true, stdio: "ignore" }).unref(); setTimeout(() => {}, 9000)`

/** The script, how many sleepers to wait for, and what else the task needs. */
const TREES = {
  'A pipeline': [`"$@" | "$@"`, 2],
  'A background job': [`"$@" & wait`, 1],
  'Ignores TERM': [STUBBORN, 1],
  'The shell obeys and its child does not': [`(${STUBBORN}) & wait`, 1],
  '`set -m`': [`set -m; "$@" & wait`, 1],
  '`setsid`': [`setsid "$@" & wait`, 1],
  'A daemon': [`(setsid env -i "$@" >/dev/null 2>&1 &); "$@"`, 2],
  "Node's `detached` child": [`exec node -e '${DETACHING}' "$@"`, 1],
  Suspended: [`"$@" & sleep .1; kill -STOP $!; "$@"`, 2],
  'Forks during the stop': [`trap '' TERM; for i in $(seq 150); do setsid "$@" & sleep .01; done`, 5],
  'Leftovers of a finished command': [`"$@" & echo hi`, 1],
  'A flood with a daemon, at the cap': [`setsid "$@" & sleep .1; yes`, 1, { maxBytes: 1 << 20 }],
}

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
const inTime = (work) => Promise.race([work.then(() => true), sleep(PATIENCE_MS, false)])

/** Clears up what the peer left, once it has had every chance. */
async function verdict({ alive }, hasHung = false) {
  for (let waited = 0; alive().length > 0 && waited < 3 * graceMs; waited += 10) await sleep(10)
  const survivors = alive()
  for (const pid of survivors) process.kill(pid, 'SIGKILL')
  return [hasHung && 'hangs', survivors.length > 0 && `${survivors.length} left`].filter(Boolean).join(', ') || 'ok'
}

export async function stopTree(name, dir, [script, count, limits]) {
  const sleepers = sleepersIn(dir)
  const task = await (await load(name)).start(sleepers.bash(script), { graceMs, ...limits })
  await sleepers.started(count)
  await sleep(50)
  return verdict(sleepers, !(await inTime(limits ? task.ended : task.stop())))
}

export async function holdTree(name, dir, ending) {
  const sleepers = sleepersIn(dir)
  await (await load(name)).start(sleepers.bash(STUBBORN), { graceMs })
  await sleepers.started(1)
  if (ending === 'SIGKILL') process.kill(process.pid, ending)
  else if (ending !== undefined) process[ending]()
}

async function endHost(name, dir, ending) {
  const args = hostArguments(import.meta.url, 'holdTree', [name, dir, ending])
  await once(
    spawn('sh', ['-c', 'ulimit -c 0; exec "$@"', 'sh', process.execPath, ...args], { stdio: 'ignore' }),
    'exit',
  )
  await sleepersIn(dir).started(1)
  return verdict(sleepersIn(dir))
}

export async function terminateWorker(name, dir) {
  const script = `import(${JSON.stringify(import.meta.url)}).then((it) => it.holdTree(...${JSON.stringify([name, dir])}))`
  const worker = new Worker(script, { eval: true, execArgv: [] })
  await sleepersIn(dir).started(1)
  await worker.terminate()
  return verdict(sleepersIn(dir))
}

export async function blockDuringFlood(name, dir) {
  const done = join(dir, 'done')
  const task = await (await load(name)).start(['bash', '-c', 'seq 1000000; touch "$0"', done], { graceMs })
  block(1000)
  const hasFinished = existsSync(done)
  await task.ended
  return hasFinished ? 'ok' : 'stalls'
}

export async function blockPastDeadline(name, dir) {
  const sleepers = sleepersIn(dir)
  const task = await (await load(name)).start(sleepers.bash(`exec "$@"`), { graceMs, timeoutMs: 200 })
  block(1000)
  const isLate = sleepers.alive().length > 0
  await task.ended
  return isLate ? 'late' : 'ok'
}

export default async function report() {
  const hosted =
    (measure, ...values) =>
    (name, dir) =>
      inFreshHost(import.meta.url, measure, name, dir, ...values)
  const cases = {
    ...Object.fromEntries(Object.entries(TREES).map(([label, tree]) => [label, hosted(stopTree, tree)])),
    'The host gets SIGKILL': (name, dir) => endHost(name, dir, 'SIGKILL'),
    '`process.exit()`': (name, dir) => endHost(name, dir, 'exit'),
    '`process.abort()`': (name, dir) => endHost(name, dir, 'abort'),
    'A worker is terminated': hosted(terminateWorker),
    'The loop is blocked past a deadline': hosted(blockPastDeadline),
    'The loop is blocked during a flood': hosted(blockDuringFlood),
  }
  const rows = []
  for (const [label, judge] of Object.entries(cases)) {
    const cells = []
    for (const name of STOPPERS) cells.push(await inTempDir((dir) => judge(name, dir)))
    rows.push([label, ...cells])
  }
  const score = (column) => `${rows.filter((row) => row[column + 1] === 'ok').length} of ${rows.length}`
  printTable(
    'Survivors and hangs',
    ['', ...STOPPERS],
    [...rows, ['**Passed**', ...STOPPERS.map((_, column) => score(column))]],
  )
}
