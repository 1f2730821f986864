// npm run soak -- [--seconds 60] [--seed 1] [--only PART-OF-A-CONDITION'S-NAME]
// The seed fixes each lane's choices. How the lanes interleave is the scheduler's.

import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { eventually } from './checks.mjs'
import { conditions } from './conditions.mjs'

const options = {
  seconds: { type: 'string', default: '60' },
  seed: { type: 'string', default: '1' },
  only: { type: 'string', default: '' },
}
const { seconds, seed, only } = parseArgs({ options }).values
if (!(seconds > 0 && Number.isInteger(Number(seed)))) throw new Error('--seconds and --seed take numbers')
if (process.platform !== 'linux') throw new Error('The soak test reads /proc, and so needs Linux.')

// No limit binds root, so the host gets a user id that nobody has, and a copy of the package that it can read.
const id = 61_000 + (process.pid % 1000)
const user = process.getuid() === 0 ? { uid: id, gid: id } : {}
const copy = mkdtempSync(join(tmpdir(), 'taskwarden-soak-'))
process.on('exit', () => rmSync(copy, { recursive: true, force: true }))
chmodSync(copy, 0o755)
for (const name of ['package.json', 'dist', 'native', '__test__/soak', '__test__/hostile.mjs', '__test__/random.mjs']) {
  cpSync(new URL(`../../${name}`, import.meta.url), join(copy, name), { recursive: true })
}

function processesWith(mark) {
  const hasMark = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(mark)
    } catch {
      return false
    }
  }
  return readdirSync('/proc').filter((name) => /^\d+$/.test(name) && hasMark(name))
}

const chosen = Object.entries(conditions(user)).filter(([name]) => name.includes(only))
if (chosen.length === 0) throw new Error(`No condition has "${only}" in its name`)

for (const [name, { script = 'host.mjs', prefix = [], outside, inside, isShort }] of chosen) {
  const [dir, mark] = [mkdtempSync(join(copy, 'tmp-')), randomUUID()]
  chmodSync(dir, 0o777)
  const share = seconds / chosen.length
  console.log(`Seed ${seed}, ${share.toFixed(0)} s with ${name}`)
  const plan = JSON.stringify({ seed: Number(seed), seconds: share, inside, isShort })
  const [program, ...args] = [...prefix, process.execPath, join(copy, '__test__/soak', script), plan]
  const host = spawn(program, args, {
    ...user,
    cwd: dir,
    env: { PATH: process.env.PATH, HOME: dir, TMPDIR: dir, SOAK_MARK: mark },
    stdio: 'inherit',
    timeout: Math.ceil(share + 120) * 1000,
    killSignal: 'SIGKILL',
  })
  const exited = once(host, 'exit')
  const isRunning = () => host.exitCode === null && host.signalCode === null
  if (outside) while (isRunning()) await outside({ host, user, stateDir: join(dir, 'state') })
  const [code, signal] = await exited
  if (code !== 0) throw new Error(`The host ended with ${signal ?? code}`)
  await eventually('processes are left', () => processesWith(mark))
}
