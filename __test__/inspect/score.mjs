// Scores `waitFor` and `inspect` on the labelled programs, as a user who is not root. Linux only.
//
//   node __test__/inspect/score.mjs            the table in docs/internals/input-detection.md
//   node __test__/inspect/score.mjs --json     the kernel's results alone, for the test

import { chownSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { parseArgs } from 'node:util'
import { Supervisor } from 'taskwarden'
import { programs } from './programs.mjs'

const NOBODY = 65534
const AT_ONCE = 6
/** How long a program that is not waiting is watched for a false alarm, once it is ready. */
const WATCH_MS = 1000
/** How long a program may take to start and reach its state on a loaded machine. */
const START_MS = 30_000

const { values, positionals } = parseArgs({ allowPositionals: true, options: { json: { type: 'boolean' } } })

// The addon is loaded first, since nobody may be unable to read the checkout.
await new Supervisor().close()
const base = mkdtempSync(join(tmpdir(), 'taskwarden-score-'))
const [keeper, blindKeeper] = ['keeper', 'blind-keeper'].map((name) => join(base, name))
copyFileSync(new URL('../../native/taskwarden-keeper', import.meta.url), keeper)
writeFileSync(blindKeeper, '#!/bin/sh\nexec "${0%/*}/keeper" --no-thread-waits\n', { mode: 0o755 })
if (process.getuid() === 0) {
  chownSync(base, NOBODY, NOBODY)
  process.setgroups([])
  process.setgid(NOBODY)
  process.setuid(NOBODY)
}
const supervisors = {
  kernel: new Supervisor({ keeperPath: keeper }),
  guess: new Supervisor({ keeperPath: blindKeeper }),
}

/** What one run of the program is taken to be doing. `undefined` if it is not installed. */
async function observe(program, on, evidence, startMs) {
  const supervisor = supervisors[evidence]
  const cwd = join(mkdtempSync(join(base, 'run-')), 'app')
  mkdirSync(cwd)
  const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`
  const env = { PATH, HOME: cwd, LANG: 'C.UTF-8', NEEDS: program.needs, npm_config_update_notifier: 'false' }
  const options = { cwd, env, inheritEnv: false, shell: 'bash', timeoutMs: 2 * START_MS, killGracePeriodMs: 0 }
  const setup = await supervisor.run(
    `command -v "$NEEDS" || [ -r "$NEEDS" ] || exit 77\n${program.setup ?? ''}`,
    options,
  )
  if (setup.exitCode === 77) return undefined
  if (setup.exitCode !== 0) throw new Error(`The setup of ${program.name} failed: ${setup.output}`)

  const began = performance.now()
  const input = on === 'terminal' ? { pty: true } : { stdin: 'pipe' }
  const { taskId } = await supervisor.spawn(program.command, { ...options, ...input })
  if (program.type) await supervisor.write(taskId, program.type)
  let wake
  if (program.label === 'waiting') {
    wake = await supervisor.waitFor(taskId, { input: true, timeoutMs: startMs })
  } else {
    if (program.ready)
      wake = await supervisor.waitFor(taskId, { input: true, output: program.ready, timeoutMs: START_MS })
    if (wake?.reason !== 'input') wake = await supervisor.waitFor(taskId, { input: true, timeoutMs: WATCH_MS })
  }
  const ms = performance.now() - began
  if (wake.reason === 'ended') throw new Error(`${program.name} ended: ${await supervisor.readOutput(taskId)}`)
  const state = wake.input ?? (await supervisor.inspect(taskId)).input
  await supervisor.stop(taskId)
  return { ...state, ms }
}

const runs = programs
  .filter(({ name }) => positionals.length === 0 || positionals.some((part) => name.includes(part)))
  .flatMap((program) => (program.on ? [program.on] : ['terminal', 'pipe']).map((on) => ({ program, on })))
const queue = runs.values()
async function work() {
  for (const run of queue) {
    run.kernel = await observe(run.program, run.on, 'kernel', START_MS)
    // A guess that misses never comes, so it gets a few times as long as the kernel took.
    if (run.kernel && !values.json)
      run.guess = await observe(run.program, run.on, 'guess', 3 * run.kernel.ms + WATCH_MS)
  }
}
try {
  await Promise.all(Array.from({ length: AT_ONCE }, work))
} finally {
  await Promise.all(Object.values(supervisors).map((supervisor) => supervisor.close()))
  rmSync(base, { recursive: true, force: true })
}

function printTables() {
  const done = runs.filter((run) => run.kernel)
  const table = (header, rows) =>
    console.log(`${[header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`)
  const score = (label, evidence) => {
    const labelled = done.filter((run) => run.program.label === label)
    return `${labelled.filter((run) => run[evidence].state === 'waiting').length} of ${labelled.length}`
  }
  table(
    ['Runs that were called `waiting`', 'Kernel', 'Guess'],
    ['waiting', 'accepting', 'no'].map((label) => [
      `Labelled \`${label}\``,
      score(label, 'kernel'),
      score(label, 'guess'),
    ]),
  )
  const cell = (program, evidence) => {
    const states = done
      .filter((run) => run.program === program)
      .map((run) => {
        const { state, hidden, evidence: used } = run[evidence]
        const text = `${state}${hidden ? ', hidden' : ''}${used === evidence ? '' : ` (${used})`}`
        return (state === 'waiting') === (program.label === 'waiting') ? text : `**${text}**`
      })
    return [...new Set(states)].join(' / ')
  }
  table(
    ['Program', 'Label', 'Run on', 'Kernel', 'Guess'],
    [...new Set(done.map((run) => run.program))].map((program) => [
      program.name.replaceAll('|', '\\|'),
      program.label,
      program.on ?? 'both',
      cell(program, 'kernel'),
      cell(program, 'guess'),
    ]),
  )
  for (const { program } of runs.filter((run) => !run.kernel)) console.log(`Not installed: ${program.name}`)
}

if (values.json)
  console.log(JSON.stringify(runs.map(({ program, on, kernel }) => ({ name: program.name, on, kernel }))))
else printTables()
