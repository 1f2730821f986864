// Runs a Windows program under Wine, and prints its output: run.mjs LOG PROGRAM ARGUMENT...
//
// A crash of Wine's server leaves its processes waiting for ever, and says nothing about the program.
// The evidence for a crash is that the server has ended, which it never does by itself. Such a run is
// repeated, without the test files that it finished. A test that has failed fails the run, crash or not.

import { readFileSync, writeFileSync } from 'node:fs'
import { Supervisor } from 'taskwarden'

const ATTEMPTS = 3
const TIMEOUT_MS = 20 * 60_000
const [log, ...argv] = process.argv.slice(2)
/** Written by reporter.mjs, if the program is vitest. */
const progress = `${log}.progress`

/** Gives the exit code, or `undefined` if the server crashed. */
async function attempt(done) {
  const supervisor = new Supervisor({ killGracePeriodMs: 1000, timeoutMs: TIMEOUT_MS })
  const excluded = [process.env.TASKWARDEN_TEST_EXCLUDE, ...done].join(' ')
  const asGiven = { envPreset: 'none', env: { TEST_PROGRESS: progress, TASKWARDEN_TEST_EXCLUDE: excluded } }
  try {
    await supervisor.run(['wineserver', '--wait'], asGiven)
    await supervisor.run(['wineserver', '--persistent'], asGiven)
    const server = await supervisor.spawn(['wineserver', '--wait'], { ...asGiven, timeoutMs: 0 })
    // Under Wine, node.exe cannot use a Unix pipe or terminal, but it can use a file.
    const program = await supervisor.spawn(['sh', '-c', 'exec wine "$@" >"$0" 2>&1', log, ...argv], asGiven)
    const first = await supervisor.waitAny([server.taskId, program.taskId], Infinity)
    process.stdout.write(readFileSync(log))
    if (first.taskId === program.taskId && first.status === 'completed') return 0
    // The program can notice the crash first.
    if ((await supervisor.wait(server.taskId, 2000)).status !== 'running') return undefined
    if (first.status === 'timed_out') console.error(`It did not end within ${TIMEOUT_MS / 60_000} minutes.`)
    return first.exitCode || 1
  } finally {
    await supervisor.close()
  }
}

function noted(kind) {
  const lines = readFileSync(progress, 'utf8').split('\n')
  return lines.filter((line) => line.startsWith(`${kind} `)).map((line) => line.slice(kind.length + 1))
}

/** A file can be in several projects, and is planned once for each. */
function files() {
  const [planned, finished] = [noted('planned'), noted('finished')]
  const fileOf = (entry) => entry.slice(entry.indexOf(' ') + 1)
  const left = new Set(planned.filter((entry) => !finished.includes(entry)).map(fileOf))
  return { left: [...left], done: finished.map(fileOf).filter((file) => !left.has(file)) }
}

async function main() {
  writeFileSync(progress, '')
  for (let count = 1; count <= ATTEMPTS; count++) {
    const exitCode = await attempt(files().done)
    if (exitCode !== undefined) return exitCode
    console.error(`\n!!!! WINE'S SERVER CRASHED, in attempt ${count} of ${ATTEMPTS}.`)
    const failed = [...noted('failed'), ...(readFileSync(log, 'utf8').match(/^test .* FAILED/gm) ?? [])]
    if (failed.length > 0) {
      console.error(`These had failed before that:\n${failed.join('\n')}`)
      return 1
    }
    if (files().done.length > 0 && files().left.length === 0) return 0
  }
  const left = files().left.join('\n') || `Whatever ${argv[0]} has not reported above`
  console.error(`!!!! THESE TESTS DID NOT RUN TO THEIR END, because of Wine:\n${left}`)
  return 0
}

process.exitCode = await main()
