import assert from 'node:assert/strict'
import { execSync } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { node, supervise, tempDir } from './helpers.mjs'

test('a command string runs in cmd.exe', async (t) => {
  const result = await supervise(t).run('echo one&& echo two')
  assert.equal(result.output, 'one\ntwo\n')
  const { status, exitCode, cleanup, containment } = result
  assert.deepEqual([status, exitCode, cleanup, containment], ['completed', 0, 'confirmed', 'tree'])
})

test('exit codes are kept whole, and none is taken for "still running" or for a kill', async (t) => {
  const supervisor = supervise(t)
  for (const code of [1, 137, 259, 70_000, -1_073_741_819]) {
    const { status, exitCode, signal } = await supervisor.run(node('process.exit(Number(process.argv[1]))', code))
    assert.deepEqual([status, exitCode, signal], ['failed', code, undefined])
  }
})

test('the streams are kept apart, or merged in their exact order', async (t) => {
  const supervisor = supervise(t)
  const command = node('for (let i = 0; i < 200; i++) fs.writeSync(1 + (i % 2), String(i % 2))')
  const { taskId } = await supervisor.run(command)
  assert.equal((await supervisor.read(taskId, { stream: 'stdout' })).text, '0'.repeat(100))
  assert.equal((await supervisor.read(taskId, { stream: 'stderr' })).text, '1'.repeat(100))
  assert.equal((await supervisor.run(command, { mergeStderr: true })).output, '01'.repeat(100))
})

test('megabytes of input come back unchanged', async (t) => {
  const supervisor = supervise(t)
  const input = randomBytes(5 << 20)
  const { taskId, exitCode } = await supervisor.run(node('process.stdin.pipe(process.stdout)'), { input })
  const { bytes } = await supervisor.readBytes(taskId, { maxBytes: 8 << 20 })
  const digest = (data) => createHash('sha1').update(data).digest('hex')
  assert.deepEqual([exitCode, bytes.length, digest(bytes)], [0, input.length, digest(input)])
})

test('input can be written piece by piece, and is empty by default', async (t) => {
  const supervisor = supervise(t)
  const command = node('process.stdin.on("data", (it) => console.log(`<${it}>`)).on("end", () => console.log("end"))')
  const { taskId } = await supervisor.spawn(command, { stdin: 'pipe' })
  await supervisor.write(taskId, 'é')
  assert.equal((await supervisor.waitForOutput(taskId, '<é>')).outcome, 'matched')
  supervisor.endInput(taskId)
  assert.equal((await supervisor.wait(taskId)).status, 'completed')
  assert.equal(await supervisor.readOutput(taskId), '<é>\nend\n')
  assert.equal((await supervisor.run(command)).output, 'end\n')
})

test('a write that nobody reads fails when the command is stopped', async (t) => {
  const supervisor = supervise(t)
  const { taskId } = await supervisor.spawn(node('setTimeout(() => {}, 120_000)'), { stdin: 'pipe' })
  const refused = assert.rejects(supervisor.write(taskId, Buffer.alloc(4 << 20)), { code: 'NOT_RUNNING' })
  await supervisor.stop(taskId)
  await refused
})

test('variable names ignore case', async (t) => {
  const show = node('console.log(Object.entries(process.env).filter(([name]) => /^tw_/i.test(name)).join(" "))')
  Object.assign(process.env, { TW_KEPT: 'host', TW_LAID: 'host', TW_GONE: 'host' })
  const { output } = await supervise(t).run(show, { env: { tw_laid: 'ours 中', Tw_Gone: undefined } })
  assert.equal(output, 'TW_KEPT,host tw_laid,ours 中\n')
})

test('a command that inherits nothing still has SystemRoot', async (t) => {
  process.env.TW_HOST = 'host'
  const show = node('console.log(process.env.SystemRoot, process.env.TW_HOST)')
  const { output } = await supervise(t).run(show, { inheritEnv: false })
  assert.equal(output, `${process.env.SystemRoot} undefined\n`)
})

test('the cwd may be given in any form', async (t) => {
  const dir = tempDir(t)
  const supervisor = supervise(t)
  for (const cwd of [dir, dir.replaceAll('\\', '/'), `\\\\?\\${dir}`]) {
    assert.equal((await supervisor.run(node('console.log(process.cwd())'), { cwd })).output, `${dir}\n`)
  }
})

test('lines that are not UTF-8 are read in the code page of the console', async (t) => {
  const supervisor = supervise(t)
  const [codePage] = execSync('chcp', { encoding: 'latin1', windowsHide: true }).match(/\d+/)
  if (!['437', '850'].includes(codePage)) return t.skip(`the sample is not in code page ${codePage}`)
  const mixed = node('fs.writeSync(1, "中\\n"); fs.writeSync(1, Buffer.from("caf\\x82\\n", "latin1"))')
  assert.equal((await supervisor.run(mixed)).output, '中\ncafé\n')
  assert.equal((await supervisor.run('echo Grüße')).output, 'Grüße\n')
})

test('an error names what is missing, and frees the slot', async (t) => {
  const dir = tempDir(t)
  const supervisor = supervise(t, { maxRunningTasks: 1 })
  const file = join(dir, 'text.exe')
  writeFileSync(file, 'This is no program.')
  const cases = [
    [['no-such-program'], {}, 'ENOENT', /Cannot find the program "no-such-program"/],
    ['echo', { shell: 'no-such-shell' }, 'ENOENT', /Cannot find the shell "no-such-shell"/],
    ['echo', { cwd: join(dir, 'absent') }, 'ENOENT', /Cannot enter the cwd .*absent/],
    ['echo', { cwd: file }, 'ENOTDIR', /Cannot enter the cwd .*text\.exe/],
    [[file], {}, 'ENOEXEC', /text\.exe", which is not executable/],
    [`echo ${'x'.repeat(9000)}`, {}, 'E2BIG', /the limit is 8191/],
    [node('', 'x'.repeat(40_000)), {}, 'E2BIG', /the limit is 32766/],
  ]
  for (const [command, options, errno, message] of cases) {
    await assert.rejects(supervisor.spawn(command, options), { code: 'SPAWN_FAILED', errno, message })
  }
})

test('a burst of commands keeps each output with its own task', async (t) => {
  const supervisor = supervise(t)
  const numbers = Array.from({ length: 40 }, (_, index) => index)
  const results = await Promise.all(numbers.map((number) => supervisor.run(`echo task ${number}`)))
  assert.deepEqual(
    results.map(({ output }) => output),
    numbers.map((number) => `task ${number}\n`),
  )
})
