// A store that is locked, full, hung or deleted holds up only itself, and misleads nobody.

import { execFileSync } from 'node:child_process'
import { closeSync, constants, mkdirSync, openSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { eventsOf, has, isLinux, openDescriptors, startHost, supervise, tempDir } from '../helpers'
import { holderStore, OUTLIVE } from '../holder/support'
import { finish, ids, reopen, stored } from '../store/helpers'

/** Holds the folder's lock from another process. Returns the way to let go of it. */
async function holdLock(stateDir) {
  mkdirSync(join(stateDir, 'owners'), { recursive: true })
  const holder = supervise()
  const { taskId } = await holder.spawn(['flock', join(stateDir, 'owners', 'turn'), 'sh', '-c', 'echo held; sleep 60'])
  await holder.waitForOutput(taskId, 'held')
  return () => holder.close()
}

describe.runIf(isLinux && has('flock'))('while another process holds the lock', () => {
  test('another supervisor goes on, and the records are written once the lock is free', async () => {
    const stateDir = tempDir()
    const letGo = await holdLock(stateDir)
    const stuck = supervise({ stateDir })
    const events = eventsOf(stuck, ['start'])
    const started = Promise.all(Array.from({ length: 6 }, () => stuck.spawn('echo hi')))

    const { status, omittedBytes } = await supervise().run('seq 300000', { read: { maxBytes: Infinity } })
    expect([status, omittedBytes]).toEqual(['completed', 0])
    expect(events.length).toBeLessThan(6)

    const tasks = await started
    await letGo()
    await expect
      .poll(() => tasks.map(({ taskId }) => stored(stateDir, taskId).status))
      .toEqual(Array(6).fill('completed'))
  })

  test('no notification is delivered twice', async () => {
    const stateDir = tempDir()
    const first = supervise({ stateDir })
    for (const taskId of ['a', 'b', 'c']) await finish(first, 'output', { taskId })
    await first.close()
    const heirs = await Promise.all([1, 2, 3].map(() => reopen(stateDir)))
    const take = async () => (await Promise.all(heirs.map((heir) => heir.takeNotifications()))).flat()

    const letGo = await holdLock(stateDir)
    const taken = await take()
    expect(heirs[0].warnings[0]).toMatch(/holds the folder's lock/)
    await letGo()
    taken.push(...(await take()))
    expect(ids(taken.map(({ task }) => task)).toSorted()).toEqual(['a', 'b', 'c'])
  })
})

test.runIf(isLinux && has('prlimit')).each(['closes', 'runs on'])(
  'a record that a full disk refused is written when there is room and the host %s',
  async (how) => {
    const stateDir = tempDir()
    const main = async ({ Supervisor }, stateDir, how) => {
      const supervisor = new Supervisor({ stateDir })
      const go = () => new Promise((resolve) => process.stdin.once('data', resolve))
      await supervisor.spawn('read go; echo unstored', { taskId: 'job', stdin: 'pipe' })
      say('started')
      await go()
      await supervisor.write('job', '\n')
      await supervisor.wait('job')
      say((await supervisor.takeNotifications()).length)
      await go()
      if (how === 'closes') await supervisor.close().then(() => process.exit())
    }
    const host = startHost(main, [stateDir, how])
    const limitFiles = (bytes) => {
      execFileSync('prlimit', ['--pid', String(host.child.pid), `--fsize=${bytes}:`])
      host.child.stdin.write('\n')
    }
    await host.next()
    limitFiles(0)
    expect(await host.next()).toBe(1)
    expect(stored(stateDir, 'job').status).toBe('running')
    limitFiles('unlimited')
    if (how === 'closes') await host.exited
    await expect.poll(() => stored(stateDir, 'job').status).toBe('completed')
    await host.kill()

    const next = await reopen(stateDir)
    expect([await next.reconcile(), await next.takeNotifications()]).toEqual([[], []])
    expect(next.getTask('job').status).toBe('completed')
    expect(await next.read('job')).toMatchObject({ omittedBytes: 9 })
    expect(await next.getOutputSnapshot('job', 99)).toMatchObject({ truncated: true, fullOutputAvailable: false })
  },
)

test('a disk that hangs blocks neither the command, nor close, nor another store', async () => {
  const stateDir = tempDir()
  const supervisor = supervise({ stateDir })
  const warnings = eventsOf(supervisor, ['warning'])
  const { taskId } = await supervisor.spawn('echo first >&2; read go; seq 900000', { stdin: 'pipe' })
  await supervisor.waitForOutput(taskId, 'first')
  await supervisor.getOutputSnapshot(taskId, 0)
  // To open a named pipe for writing waits for a reader, as on a mount that has stopped answering.
  const pipe = join(stateDir, 'tasks', taskId, 'output.index')
  rmSync(pipe)
  execFileSync('mkfifo', [pipe])
  onTestFinished(() => closeSync(openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK)))
  await supervisor.write(taskId, '\n')

  expect((await finish(supervise({ stateDir: tempDir() }), 'elsewhere')).status).toBe('completed')
  expect((await supervisor.wait(taskId)).status).toBe('completed')
  const { text, omittedBytes } = await supervisor.read(taskId)
  expect([text.slice(-7), omittedBytes > 0]).toEqual(['900000\n', true])
  expect(warnings.map(([, error]) => error.code)).toEqual(['STORE_FAILED'])
  expect((await supervisor.close()).unconfirmed).toEqual([])
})

test('the output of a running task survives the deletion of its stateDir', async () => {
  const stateDir = tempDir()
  const supervisor = supervise({ stateDir })
  const warnings = eventsOf(supervisor, ['warning'])
  const { taskId } = await supervisor.spawn('echo before; read go; echo after >&2', { stdin: 'pipe' })
  await supervisor.waitForOutput(taskId, 'before')
  await supervisor.getOutputSnapshot(taskId, 0)
  rmSync(stateDir, { recursive: true })
  await supervisor.write(taskId, '\n')
  await supervisor.wait(taskId)
  for (const reader of [supervisor, await reopen(stateDir)]) {
    expect(await reader.read(taskId)).toMatchObject({ text: 'before\nafter\n', omittedBytes: 0 })
  }
  expect(warnings).toEqual([])
})

test.each([
  ['1.1 MB without a store', 1_100_000, 20, () => ({})],
  ['1.1 MB with a store', 1_100_000, 20, () => ({ stateDir: tempDir() })],
  ['1 MB, which leave memory late', 1_000_000, 55, () => ({ stateDir: tempDir() })],
])('descriptors do not grow with retained runs of %s', async (_, bytes, count, options) => {
  const supervisor = supervise(options())
  const run = () => supervisor.run(['head', '-c', String(bytes), '/dev/zero'])
  const first = await run()
  const before = openDescriptors()
  for (let done = 0; done < count; done++) await run()
  await expect.poll(openDescriptors).toBeLessThan(before + 8)
  expect((await supervisor.readBytes(first.taskId, { maxBytes: Infinity })).bytes.equals(Buffer.alloc(bytes))).toBe(
    true,
  )
})

test('without a temporary folder, old logs shrink to their ends and say what is missing', async () => {
  const main = async ({ Supervisor }, command) => {
    const supervisor = new Supervisor()
    const tasks = []
    for (let count = 0; count < 40; count++) tasks.push(await supervisor.run(command))
    const sizes = tasks.map(({ taskId }) => supervisor.getOutputSnapshot(taskId, 0))
    say((await Promise.all(sizes)).reduce((sum, { outputSizeBytes }) => sum + outputSizeBytes, 0))
    say(await supervisor.read(tasks[0].taskId, { maxBytes: 1 << 20 }))
  }
  const host = startHost(main, [['seq', '180000']], { env: { TMPDIR: join(tempDir(), 'missing') } })
  expect(await host.next()).toBeLessThan(33 << 20)
  const { text, omittedBytes } = await host.next()
  expect(text).toMatch(new RegExp(`^1\n2\n.*\\[... ${omittedBytes} bytes omitted ...]\n.*\n180000\n$`, 's'))
})

test('the log of work that a live owner gave up on is still followed', async () => {
  const stateDir = tempDir()
  const owner = supervise({ stateDir })
  const sink = await new Promise((resolve) => {
    const task = { idPrefix: 'job', kind: 'function', description: '', toInfo: (base) => base }
    owner.registerTask(
      { ...task, start: (sink) => new Promise(() => resolve(sink)) },
      { taskId: 'job', killGracePeriodMs: 0 },
    )
  })
  sink.appendOutput('\x1b]0;a title that is still open')
  expect((await owner.stop('job')).cleanup).toBe('unconfirmed')
  // Only at the true end of a log is an unfinished sequence shown as text.
  expect(await (await reopen(stateDir)).read('job')).toMatchObject({ text: '', cursor: 0 })
  await owner.close()
  expect((await (await reopen(stateDir)).read('job')).text).toContain('a title')
})

test.runIf(isLinux && has('prlimit'))(
  'a holder whose disk is full for a moment loses only output of that moment',
  async () => {
    const stateDir = holderStore()
    const supervisor = supervise({ stateDir })
    const command = 'echo before; read go; seq 400000; read go; seq 400001 800000; echo after'
    const { taskId, pid } = await supervisor.spawn(command, { stdin: 'pipe', ...OUTLIVE })
    const parentOf = (child) => execFileSync('ps', ['-o', 'ppid=', '-p', child], { encoding: 'utf8' }).trim()
    const limit = (bytes) => execFileSync('prlimit', ['--pid', parentOf(parentOf(String(pid))), `--fsize=${bytes}:`])
    await supervisor.waitForOutput(taskId, 'before')
    limit(100)
    await supervisor.write(taskId, '\n')
    await supervisor.waitFor(taskId, { input: true })
    limit('unlimited')
    await supervisor.waitForOutput(taskId, /^400000$/)
    await supervisor.write(taskId, '\n')
    await supervisor.wait(taskId)

    const { text, omittedBytes } = await supervisor.read(taskId, { maxBytes: Infinity })
    const numbers = Array.from({ length: 400_001 }, (_, index) => `${400_000 + index}\n`).join('')
    expect([text.startsWith('before\n1\n'), text.endsWith(`${numbers}after\n`)]).toEqual([true, true])
    expect(text).toContain(`[... ${omittedBytes} bytes omitted ...]`)
  },
)
