// npm run soak -- [--seconds 60] [--seed 1]
// The seed fixes each lane's choices. How the lanes interleave is the scheduler's.

import { spawn, spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { eventually } from './checks.mjs'

const options = { seconds: { type: 'string', default: '60' }, seed: { type: 'string', default: '1' } }
const { seconds, seed } = parseArgs({ options }).values
if (!(seconds > 0 && Number.isInteger(Number(seed)))) throw new Error('--seconds and --seed take numbers')
if (process.platform !== 'linux') throw new Error('The soak test reads /proc, and so needs Linux.')

const after = (setup) => ['sh', '-c', `${setup} && exec "$@"`, 'sh']
const smallDisk = ['unshare', '--map-root-user', '--mount', ...after('mount -t tmpfs -o size=2m tmpfs "$TMPDIR"')]
const canMount =
  spawnSync(smallDisk[0], [...smallDisk.slice(1), 'true'], { env: { ...process.env, TMPDIR: tmpdir() } }).status === 0

const CONDITIONS = {
  'ample resources': after('true'),
  '80 descriptors': after('ulimit -n 80'),
  ...(canMount ? { 'a 2 MiB disk': smallDisk } : { 'files of 32 KiB at most': after('ulimit -f 64') }),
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

for (const [condition, [program, ...prefix]] of Object.entries(CONDITIONS)) {
  const [dir, mark] = [mkdtempSync(join(tmpdir(), 'taskwarden-soak-')), randomUUID()]
  const share = seconds / Object.keys(CONDITIONS).length
  console.log(`Seed ${seed}, ${share.toFixed(0)} s with ${condition}`)
  const host = spawn(
    program,
    [...prefix, process.execPath, fileURLToPath(new URL('host.mjs', import.meta.url)), seed, share],
    {
      env: { ...process.env, TMPDIR: dir, SOAK_MARK: mark },
      stdio: 'inherit',
      timeout: Math.ceil(share + 120) * 1000,
      killSignal: 'SIGKILL',
    },
  )
  const [code, signal] = await once(host, 'exit')
  if (code !== 0) throw new Error(`The host ended with ${signal ?? code}`)
  await eventually('processes are left', () => processesWith(mark))
  rmSync(dir, { recursive: true })
}
