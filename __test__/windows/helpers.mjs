// These tests use only `node --test`, so that they run in a bare node.exe under Wine.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Supervisor } from 'taskwarden'

const PATIENCE_MS = 60_000

export const isWine = existsSync(join(process.env.SystemRoot, 'system32', 'winecfg.exe'))
/** Options for a test that Wine cannot run. */
export const notUnderWine = (reason) => ({ skip: isWine && reason })

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url))
export const node = (code, ...values) => [process.execPath, '-e', code, '--', ...values.map(String)]

const chores = new WeakMap()

/** Runs when the test ends, the last one first. Windows cannot delete a folder that is in use. */
function atEnd(t, chore) {
  if (!chores.has(t)) {
    chores.set(t, [])
    t.after(async () => {
      for (const each of chores.get(t)) await each()
    })
  }
  chores.get(t).unshift(chore)
}

export function supervise(t, options) {
  const supervisor = new Supervisor(options)
  atEnd(t, () => supervisor.close())
  return supervisor
}

export function tempDir(t) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'taskwarden test é-')))
  atEnd(t, () => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }))
  return dir
}

export async function eventually(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await delay(20)) {
    const found = await probe()
    if (found) return found
  }
  throw new Error(`Waited in vain for ${what}`)
}

export function isAlive(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** A line of `generations` processes, each the detached child of the one before. See the fixture. */
export const family = (generations, ...options) => [
  process.execPath,
  fixture('family.cjs'),
  String(generations),
  ...options,
]

/** The first `count` pids that a family has printed, the eldest first. */
export function pidsOf(supervisor, taskId, count) {
  return eventually(`${count} pids`, async () => {
    const printed = [...(await supervisor.readOutput(taskId)).matchAll(/pid (\d+);/g)]
    return printed.length >= count && printed.slice(0, count).map(([, pid]) => Number(pid))
  })
}

/** Another host, which runs a family of three as the task `work` and then tells their pids. */
export async function startHost(t, { stateDir, inWorker } = {}) {
  const host = spawn(process.execPath, [fixture('host.mjs'), JSON.stringify({ stateDir, inWorker })], {
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const exited = once(host, 'exit')
  atEnd(t, () => host.kill() && exited)
  const lines = createInterface({ input: host.stdout })[Symbol.asyncIterator]()
  const nextLine = async () => (await lines.next()).value
  return { host, exited, nextLine, pids: JSON.parse(await nextLine()) }
}
