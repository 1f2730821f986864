import { describe } from 'vitest'
import { has, supervise, tempDir, works } from '../helpers'

/** A read-only view of the machine, in a pid namespace. */
export const BWRAP = [
  'bwrap',
  '--die-with-parent',
  '--unshare-pid',
  '--ro-bind',
  '/',
  '/',
  '--dev',
  '/dev',
  '--proc',
  '/proc',
]
export const hasBwrap = works(BWRAP[0], ...BWRAP.slice(1), 'true')

/** A program whose SIGTERM handler takes a while. */
export const SLOW_HANDLER = `bash -c 'trap "sleep 0.5; echo handled; exit" TERM; echo ready; for i in {1..600}; do sleep 0.05; done'`

/** TASKWARDEN_TEST_BASH names another bash to test as well, such as a build of 3.2. */
const extra = process.env.TASKWARDEN_TEST_BASH?.split(':') ?? []
export const BASHES = ['bash', ...extra]

/** `describe` for each of these shells. One that is not installed shows as skipped. */
export function describeShells(shells, body) {
  for (const shell of shells) {
    describe.skipIf(!has(shell))(`${shell}`, () => {
      body(shell)
    })
  }
}

/** A shell in a folder of its own. `say` runs a command and gives its output. */
export async function openShell(options?) {
  const [supervisor, dir] = [supervise(), tempDir()]
  const warnings = []
  supervisor.on('warning', (error) => warnings.push(error.message))
  const shell = await supervisor.openShell({ cwd: dir, ...options })
  const say = async (command, options?) => (await shell.run(command, { mergeStderr: true, ...options })).output
  return { supervisor, shell, dir, warnings, say }
}
