/** The Node programs that the checks run. Node is the one program that every machine is sure to have. */

import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { packageRoot } from '../platform/binaries'

/** Runs until its folder has gone, and for a minute at most. */
const LIFETIME = 'setInterval(() => fs.existsSync(process.argv[1]) && process.uptime() < 60 || process.exit(), 100);'

/** A command that runs `code`, with `values` from `process.argv[2]` on, and does not exit by itself. */
export function lasting(folder: string, code: string, ...values: string[]): string[] {
  return [process.execPath, '-e', LIFETIME + code, folder, ...values]
}

/** Prints `pid N` and ignores the graceful step of a stop. */
const STUBBORN = `for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {})
  fs.writeSync(1, 'pid ' + process.pid + '\\n');`

/**
 * A command that leaves a daemon and exits, as a shell's `(daemon &)` would. The daemon is an orphan in
 * a session of its own, and closes its output once it has printed its pid.
 */
export function daemonStarter(folder: string): string[] {
  const [node = '', ...daemon] = lasting(folder, `${STUBBORN} fs.closeSync(1)`)
  const start = `child_process.spawn(process.execPath, JSON.parse(process.argv[1]), {
    detached: true, stdio: ['ignore', 'inherit', 'ignore'] }).unref()`
  return [node, '-e', start, JSON.stringify(daemon)]
}

/** Shows the terminal's size and each line that is typed. On Windows it opens the console by name. */
export const TERMINAL = `const open = (name, own) => process.platform === 'win32' ? fs.openSync('\\\\\\\\.\\\\' + name, 'r+') : own
  const screen = new tty.WriteStream(open('CONOUT$', 1))
  new tty.ReadStream(open('CONIN$', 0)).on('data', (line) => screen.write('heard ' + line))
  screen.write('size ' + screen.getWindowSize().join('x') + '\\r\\n')`

const HOST = `const [root, options, command, spawnOptions] = JSON.parse(process.argv[2])
  const supervisor = new (require(root).Supervisor)(options)
  supervisor.spawn(command, spawnOptions).then(({ taskId }) => supervisor.waitForOutput(taskId, 'pid '))
    .then(({ line }) => console.log(line), (error) => console.log(error.message))`

/** Starts a stubborn command in another host, kills that host, and gives the command's pid. */
export async function killHostOf(folder: string, options: object, spawnOptions: object): Promise<number> {
  const launch = JSON.stringify([packageRoot(), options, lasting(folder, STUBBORN), spawnOptions])
  const [node = '', ...args] = lasting(folder, HOST, launch)
  const host = spawn(node, args, { stdio: ['ignore', 'pipe', 'ignore'], windowsHide: true })
  await once(host, 'spawn')
  try {
    for await (const line of createInterface({ input: host.stdout })) return pidIn(line)
    throw new Error('the second host ended without a word')
  } finally {
    await kill(host)
  }
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.kill('SIGKILL')) await once(child, 'exit')
}

export function pidIn(line: string | undefined): number {
  const pid = /^pid (\d+)/.exec(line ?? '')?.[1]
  if (pid === undefined) throw new Error(line ?? 'the command printed nothing')
  return Number(pid)
}

/** A zombie counts as gone. It answers `kill`, and in some containers nobody ever clears it away. */
export function isAlive(pid: number): boolean {
  try {
    if (process.platform === 'linux') return !/\) [ZX] [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
    return process.kill(pid, 0)
  } catch {
    return false
  }
}
