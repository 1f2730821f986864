import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { isLinux, supervise, tempDir } from '../helpers'

test('a result has the task, its output and nothing else', async () => {
  expect(await supervise().run('echo hi')).toStrictEqual({
    taskId: expect.stringMatching(/^bash-[0-9a-z]{8}$/),
    kind: 'process',
    command: 'echo hi',
    description: 'echo hi',
    pid: expect.any(Number),
    containment: isLinux ? 'tree' : 'group',
    status: 'completed',
    exitCode: 0,
    stopReason: undefined,
    cleanup: 'confirmed',
    detached: false,
    release: 'terminal',
    startedAt: expect.closeTo(Date.now(), -5),
    endedAt: expect.closeTo(Date.now(), -5),
    output: 'hi\n',
    cursor: 3,
    omittedBytes: 0,
    binary: false,
  })
})

test('a failure is a result', async () => {
  const result = await supervise().run('echo no >&2; exit 3')
  expect(result).toMatchObject({ status: 'failed', exitCode: 3, failureClass: 'internal', output: 'no\n' })
})

test('a command completes at once, and what it left goes on and is captured', async () => {
  const [cwd, supervisor] = [tempDir(), supervise()]
  const later = 'for i in $(seq 6000); do [ -e go ] && break; sleep .01; done; echo log; touch ok'
  const { taskId, ...result } = await supervisor.run(`(${later}) & echo started`, { cwd })
  expect(result).toMatchObject({ status: 'completed', output: 'started\n', cleanup: 'pending' })
  writeFileSync(join(cwd, 'go'), '')
  await expect.poll(() => supervisor.getTask(taskId).cleanup).toBe('confirmed')
  expect([existsSync(join(cwd, 'ok')), await supervisor.readOutput(taskId)]).toEqual([true, 'started\nlog\n'])
})

test('death by a signal keeps the output so far', async () => {
  const result = await supervise().run('echo part; kill -KILL $$')
  expect(result).toMatchObject({ status: 'failed', exitCode: null, signal: 'SIGKILL', output: 'part\n' })
})

test('/dev/stderr can be opened', async () => {
  expect(await supervise().run('echo x >/dev/stderr')).toMatchObject({ status: 'completed', output: 'x\n' })
})

test.each([
  ['cat', 'completed'],
  ['read x </dev/tty', 'failed'],
])('%s has no input to wait for', async (command, status) => {
  expect(await supervise().run(command)).toMatchObject({ status })
})

test.each([2 ** 31, 1e11, Infinity, 0])('a deadline of %d ms lets a command complete', async (timeoutMs) => {
  expect(await supervise().run('sleep .1', { timeoutMs, idleTimeoutMs: timeoutMs })).toMatchObject({
    status: 'completed',
  })
})

test('no shell sees an array', async () => {
  const words = ['$(echo no); *', `'"\\\n`, '', '-c', '€']
  const { output } = await supervise().run(['printf', '[%s]', ...words], { read: { format: 'raw' } })
  expect(output).toBe(words.map((word) => `[${word}]`).join(''))
})

test('a string goes to bash, or to the shell that is named', async () => {
  const supervisor = supervise()
  expect((await supervisor.run('echo {a,b} $0')).output).toBe('a b bash\n')
  expect((await supervisor.run('echo $0', { shell: '/bin/sh' })).output).toBe('/bin/sh\n')
})

test('the cwd can have any name', async () => {
  const supervisor = supervise()
  const parent = tempDir()
  const cwd = join(parent, `a b; $(c) 'é`)
  await supervisor.run(['mkdir', cwd])
  expect((await supervisor.run(['pwd', '-P'], { cwd })).output).toBe(`${cwd}\n`)
})

test('mergeStderr keeps the exact order', async () => {
  const { output } = await supervise().run('for i in $(seq 300); do echo o$i; echo e$i >&2; done', {
    mergeStderr: true,
  })
  expect(output).toBe(Array.from({ length: 300 }, (_, index) => `o${index + 1}\ne${index + 1}\n`).join(''))
})

test('everything written before the exit is in the result', async () => {
  const supervisor = supervise()
  const results = await Promise.all(Array.from({ length: 30 }, () => supervisor.run('seq 60000')))
  const outputs = await Promise.all(results.map(({ taskId }) => supervisor.readOutput(taskId)))
  expect(new Set(outputs)).toEqual(new Set([Array.from({ length: 60_000 }, (_, index) => `${index + 1}\n`).join('')]))
})

test('one byte past the cap decides the outcome, even after exit 0', async () => {
  const supervisor = supervise({ maxOutputBytes: 10 })
  expect(await supervisor.run('printf 0123456789')).toMatchObject({ status: 'completed', output: '0123456789' })
  expect(await supervisor.run('printf 0123456789X')).toMatchObject({ status: 'killed', stopCause: 'output-limit' })
})

test('truncate lets a flood complete, and keeps both ends', async () => {
  const supervisor = supervise({ maxOutputBytes: 10_000, onOutputLimit: 'truncate' })
  const result = await supervisor.run('echo START; seq 100000; echo END')
  expect(result).toMatchObject({ status: 'completed', output: expect.stringMatching(/^START\n[^]*\nEND\n$/) })
  expect(result.omittedBytes).toBeGreaterThan(500_000)
  expect((await supervisor.getOutputSnapshot(result.taskId, 0)).outputSizeBytes).toBeLessThanOrEqual(10_000)
})

test("a command's kill 0 stays inside it", async () => {
  const supervisor = supervise()
  const other = await supervisor.spawn(['sleep', '120'])
  expect(await supervisor.run(`trap 'kill 0' EXIT; true`)).toMatchObject({ cleanup: 'confirmed' })
  expect(await supervisor.processes(other.taskId)).toMatchObject([{ pid: other.pid, command: 'sleep 120' }])
})

test('there is no more output to wait for once only a silent daemon is left', async () => {
  const supervisor = supervise()
  const { taskId, cleanup } = await supervisor.run('sleep 120 >/dev/null 2>&1 &')
  expect([cleanup, await supervisor.waitForOutput(taskId, 'never')]).toEqual(['pending', { outcome: 'ended' }])
})
