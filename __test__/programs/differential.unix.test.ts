// `child_process.spawn` is the oracle for `spawnChild`. The differences are those of docs/programs.md.

import { spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { isAlive, startHost, supervise, tempDir } from '../helpers'

/** All that can be seen of one run. `act` may return what it saw. */
async function trace(start, [program, ...args], act, options?) {
  const child = start(program, args, options?.())
  const seen = { events: [], stdinErrors: [], stdout: createHash('sha256'), stderr: createHash('sha256') }
  for (const name of ['spawn', 'exit', 'close']) child.on(name, (...values) => seen.events.push([name, ...values]))
  child.on('error', ({ name, code, errno, syscall, path, spawnargs, message }) =>
    seen.events.push(['error', { name, code, errno, syscall, path, spawnargs, message }]),
  )
  child.stdin?.on('error', ({ code }) => seen.stdinErrors.push(code))
  const read = () => ['stdout', 'stderr'].map((name) => child[name]?.on('data', (bytes) => seen[name].update(bytes)))
  const closed = new Promise((resolve) => child.on('close', resolve))
  const acted = await act(child, read)
  await closed
  const { exitCode, signalCode, killed } = child
  return {
    ...seen,
    stdout: seen.stdout.digest('hex'),
    stderr: seen.stderr.digest('hex'),
    acted,
    exitCode,
    signalCode,
    killed,
    killsAgain: child.kill(),
  }
}

async function agree(argv, act, options?) {
  const supervisor = supervise()
  const ours = await trace((...values) => supervisor.spawnChild(...values), argv, act, options)
  expect(ours).toEqual(await trace(spawn, argv, act, options))
  return ours
}

const sh = (script) => ['sh', '-c', script]
const justRead = (_, read) => void read()

/** Echoes its input on both outputs, and answers each request to end in its own way. */
const PEER = sh('exec 3>&1; tee /dev/fd/4 4>&1 >&3 | cat >&2; exit $0')

test.each(Array.from({ length: 40 }, (_, seed) => seed + 1))('random actions, seed %i', async (seed) => {
  const randomFrom = (state) => (below) => ((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) >>> 8) % below
  const choose = randomFrom(seed * 7919)
  const [code, ending] = [choose(4), ['end', 'end', 'SIGTERM', 'SIGKILL', 'SIGINT', 'SIGHUP', 'destroy'][choose(7)]]
  const isSignal = ending.startsWith('SIG')
  await agree(isSignal ? ['cat'] : [...PEER, String(code)], async (child, read) => {
    const random = randomFrom(seed)
    let [sent, echoed] = [0, 0]
    read()
    child.stdout.on('data', (bytes) => (echoed += bytes.length))
    const write = () => {
      const bytes = Buffer.alloc([1, 100, 70_000, 300_000][random(4)], Buffer.from([random(256), 0, 27, 13, 255]))
      sent += bytes.length
      child.stdin.write(bytes)
    }
    const actions = [
      write,
      write,
      () => child.stdout.pause(),
      () => child.stdout.resume(),
      () => new Promise(setImmediate),
      () => child.ref(),
    ]
    write()
    for (let count = random(20); count > 0; count--) await actions[random(actions.length)]()
    child.stdout.resume()
    if (ending === 'end') return void child.stdin.end()
    await expect.poll(() => echoed).toBe(sent)
    return isSignal ? child.kill(ending) : void child.stdin.destroy()
  })
})

test('a missing program', async () => {
  const { events } = await agree(['no-such-program', 'a'], justRead)
  expect(events).toMatchObject([
    ['error', { code: 'ENOENT' }],
    ['close', -2, null],
  ])
})

test('a file that is not executable', async () => {
  const file = join(tempDir(), 'text')
  writeFileSync(file, '')
  expect((await agree([file], justRead)).events[0]).toMatchObject(['error', { code: 'EACCES' }])
})

test('a missing cwd', async () => {
  const { events } = await agree(['true'], justRead, () => ({ cwd: '/no/such/folder' }))
  expect(events[0]).toMatchObject(['error', { code: 'ENOENT' }])
})

test('a write to a closed input', async () => {
  const { stdinErrors } = await agree(sh('exec <&-; echo closed; exec sleep 60'), async (child) => {
    await once(child.stdout, 'data')
    // Around the start, our own copy of the program's end may still be open.
    await expect.poll(() => new Promise((resolve) => child.stdin.write('x', resolve))).toBeInstanceOf(Error)
    child.kill()
  })
  expect(stdinErrors).toEqual(['EPIPE'])
})

test('a kill before the start', async () => {
  expect(await agree(['sleep', '60'], (child) => child.kill())).toMatchObject({ acted: true, signalCode: 'SIGTERM' })
})

test('an abort', async () => {
  let controller
  const act = (child) => once(child, 'spawn').then(() => controller.abort())
  const { events } = await agree(['sleep', '60'], act, () => ({ signal: (controller = new AbortController()).signal }))
  expect(events.map(([name]) => name)).toEqual(['spawn', 'error', 'exit', 'close'])
})

test('outputs that nobody reads', async () => {
  expect((await agree(sh('echo a; echo b >&2; exit 3'), () => {})).exitCode).toBe(3)
})

test('streams that are ignored', async () => {
  const act = (child) => [child.stdin, child.stdout, child.stderr]
  expect((await agree(sh('cat; echo a'), act, () => ({ stdio: 'ignore' }))).acted).toEqual([null, null, null])
})

test('the environment is the one given', async () => {
  const options = () => ({ env: { PATH: process.env.PATH, A: 'b c', GONE: undefined } })
  expect((await agree(sh('echo "$A|$GONE|$HOME|$CI|$PAGER"'), justRead, options)).exitCode).toBe(0)
})

test('a grandchild that holds the pipe is heard to its end with `keep`', async () => {
  const [supervisor, argv] = [supervise(), sh('exec 3<&0; (cat <&3; echo late) & echo early')]
  const ours = await trace(
    (program, args) => supervisor.spawnChild(program, args, { leftovers: 'keep' }),
    argv,
    justRead,
  )
  expect(ours).toEqual(await trace(spawn, argv, justRead))
})

test('and is otherwise gone by `close`', async () => {
  const child = supervise().spawnChild('sh', ['-c', 'sleep 60 & echo $!'])
  const [[pid]] = await Promise.all([once(child.stdout, 'data'), once(child, 'close')])
  expect([child.exitCode, isAlive(Number(pid))]).toEqual([0, false])
})

test('`unref` lets the host exit, and the program goes with it', async () => {
  const host = startHost(({ Supervisor }) => {
    const child = new Supervisor().spawnChild('sleep', ['60'], { stdio: 'ignore' })
    child.on('spawn', () => (say(child.pid), child.unref()))
  })
  const pid = await host.next()
  expect(await host.exited).toMatchObject({ code: 0 })
  await expect.poll(() => isAlive(pid)).toBe(false)
})
