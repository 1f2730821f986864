import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { isLinux, supervise, tempDir } from '../helpers'

test('every wait for output keeps its timeout, also once the output has ended', async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.spawn('exec >&- 2>&-; sleep 50')
  const outcomes = new Set()
  for (let round = 0; round < 400; round++) {
    outcomes.add((await supervisor.waitForOutput(taskId, 'never', { timeoutMs: round % 2 })).outcome)
    outcomes.add((await supervisor.waitFor(taskId, { output: 'never', timeoutMs: round % 2 })).reason)
  }
  expect([...outcomes]).toEqual(['timeout'])
})

test("both waits find a line that a command's leftover prints", async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.spawn('(sleep 1; echo ready; sleep 50) &')
  const found = await Promise.all([
    supervisor.waitForOutput(taskId, 'ready'),
    supervisor.waitFor(taskId, { output: 'ready' }),
  ])
  expect(found).toMatchObject([{ outcome: 'matched' }, { reason: 'output', task: { status: 'completed' } }])
  expect(await supervisor.waitForOutput(taskId, 'never', { timeoutMs: 20 })).toEqual({ outcome: 'timeout' })
  expect(await supervisor.waitFor(taskId, { output: 'never', timeoutMs: 20 })).toMatchObject({ reason: 'ended' })
})

test.for([{}, { outliveHostMs: 60_000 }])('readBytes gives the start of a character, with %j', async (options) => {
  const supervisor = supervise({ stateDir: tempDir() })
  const command = "printf 'ab\\303'; read -r; echo warning >&2; read -r; printf '\\251\\n'"
  const { taskId } = await supervisor.spawn(command, { stdin: 'pipe', ...options })
  await supervisor.waitForOutput(taskId, 'ab')
  expect([...(await supervisor.readBytes(taskId)).bytes]).toEqual([0x61, 0x62, 0xc3])
  await supervisor.write(taskId, '\n')
  await supervisor.waitForOutput(taskId, 'warning')
  await supervisor.write(taskId, '\n')
  await supervisor.wait(taskId)
  expect((await supervisor.read(taskId)).text).toBe('abé\nwarning\n')
})

test('a flood of one stream leaves the other its output, and each counts its own loss', async () => {
  const stateDir = tempDir()
  const supervisor = supervise({ stateDir })
  const options = { maxOutputBytes: 1 << 20, onOutputLimit: 'truncate' }
  const { taskId } = await supervisor.spawn('seq 900000; echo broke >&2; seq 900000', options)
  await supervisor.wait(taskId)
  const later = supervise({ stateDir })
  await later.loadFromDisk()
  for (const reader of [supervisor, later]) {
    expect(await reader.read(taskId, { stream: 'stderr' })).toMatchObject({ text: 'broke\n', omittedBytes: 0 })
    expect((await reader.search(taskId, 'broke')).total).toBe(1)
    let [kept, lost] = [0, 0]
    for await (const { bytes, omittedBytes } of reader.follow(taskId, { stream: 'stdout', format: 'bytes' })) {
      ;[kept, lost] = [kept + bytes.length, lost + omittedBytes]
    }
    expect([kept, kept + lost]).toEqual([(1 << 20) - 6, 2 * 6_188_895])
  }
})

test('fields with NULs between them are lines, and no UTF-16', async () => {
  expect((await supervise().run("printf 'a\\0b\\0c\\0'")).output).toBe('a\nb\nc\n')
})

test('follow keeps up with a line every 10 ms', async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.spawn('for n in $(seq 150); do echo $n; sleep 0.01; done')
  const chunks = []
  for await (const { text } of supervisor.follow(taskId)) chunks.push(text)
  // Were lines kept back for a second, these 150 would come in two or three chunks.
  expect([chunks.join('').split('\n').length, chunks.length > 8]).toEqual([151, true])
})

test('a search gives a bounded number of lines, however short they are', async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.run("yes '' | head -n 3000000")
  const { matches, total } = await supervisor.search(taskId, '^', { regex: true, context: 100_000, maxBytes: 16 << 20 })
  const lines = matches.reduce((sum, { before, after }) => sum + before.length + 1 + after.length, 0)
  expect([total, lines > 0, lines <= 100_000]).toEqual([3_000_000, true, true])
})

test('a write that waits when its supervisor closes does not say that the command has ended', async () => {
  const [stateDir, go] = [tempDir(), join(tempDir(), 'go')]
  const first = supervise({ stateDir })
  const command = [
    'sh',
    '-c',
    'for i in $(seq 3000); do [ -e "$0" ] && break; sleep 0.01; done; head -c 1000000 | wc -c',
    go,
  ]
  const { taskId } = await first.spawn(command, { stdin: 'pipe', outliveHostMs: 60_000 })
  const written = first.write(taskId, Buffer.alloc(1_000_000)).catch((error) => error)
  await first.close()
  expect(await written).toMatchObject({ code: 'CLOSED', message: expect.stringContaining('may yet take the bytes') })
  const second = supervise({ stateDir })
  await second.run(['touch', go])
  await second.loadFromDisk()
  await second.wait(taskId)
  expect(Number(await second.readOutput(taskId))).toBe(1_000_000)
})

test('an error names the cwd or the program that is missing', async () => {
  const [supervisor, missing] = [supervise(), { code: 'SPAWN_FAILED', errno: 'ENOENT' }]
  await expect(supervisor.run(['ls'], { cwd: '/no/such' })).rejects.toMatchObject({ ...missing, path: '/no/such' })
  await expect(supervisor.run(['no-such-program'])).rejects.toMatchObject({ ...missing, path: 'no-such-program' })
  await expect(supervisor.openShell({ cwd: '/no/such' })).rejects.toMatchObject({ ...missing, path: '/no/such' })
})

test.runIf(isLinux).for([false, true])(
  'the kernel prefers a command to the host when memory runs out (pty: %s)',
  async (pty) => {
    const score = () => Number(readFileSync('/proc/self/oom_score_adj', 'utf8'))
    const [supervisor, own] = [supervise(), score()]
    for (let round = 0; round < 2; round++) {
      expect(Number((await supervisor.run('cat /proc/self/oom_score_adj', { pty })).output)).toBe(
        Math.min(1000, own + 500),
      )
    }
    expect(score()).toBe(own)
  },
)
