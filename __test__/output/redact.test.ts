import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { FunctionTask, Supervisor } from 'taskwarden'
import { expect, test } from 'vitest'
import { eventsOf, isWine, node, startHost, supervise, tempDir, untilStopped } from '../helpers'
import { printsInput } from './helpers'

const SECRET = 'sk-4f9a8b7c6d'
const redact = [SECRET]

function filesIn(dir) {
  const paths = readdirSync(dir, { recursive: true }).map((name) => join(dir, name))
  return paths.filter((path) => statSync(path).isFile()).map((path) => `${path}\n${readFileSync(path, 'latin1')}`)
}

const printed = (...values) => node(`process.stdout.write(process.argv.slice(1).join(' '))`, ...values)

test('the command gets the secret, and no record, log, event or result has it', async () => {
  const stateDir = tempDir()
  const supervisor = supervise({ stateDir, redact })
  const events = eventsOf(supervisor, ['start', 'end', 'output', 'warning'])
  const script = `const it = process.argv[1]; console.error(it); console.log(it, it.length); setTimeout(() => {}, 60000)`
  const started = await supervisor.spawn(node(script, SECRET), {
    description: `uses ${SECRET}`,
    metadata: { headers: [`Bearer ${SECRET}`], [SECRET]: 1 },
  })
  await supervisor.waitForOutput(started.taskId, `[redacted] ${SECRET.length}`)
  const processes = await supervisor.processes(started.taskId)
  const stopped = await supervisor.stop(started.taskId, `${SECRET} has leaked`)
  const notifications = await supervisor.takeNotifications()
  await supervisor.close()

  expect(stopped).toMatchObject({
    command: expect.stringContaining('[redacted]'),
    description: 'uses [redacted]',
    stopReason: '[redacted] has leaked',
    metadata: { headers: ['Bearer [redacted]'], '[redacted]': 1 },
  })
  // Wine gives only the program's path.
  expect(processes[0].command).toContain(isWine ? 'node.exe' : '[redacted]')
  expect(filesIn(stateDir).join()).toContain(`[redacted] ${SECRET.length}`)
  expect(JSON.stringify([started, processes, notifications, events, filesIn(stateDir)])).not.toContain(SECRET)
})

test('a secret is found wherever the writes split it, with the other stream in between', async () => {
  const script = `(async (it) => {
    const write = (stream, text) => new Promise((done) => stream.write(text, () => setTimeout(done, 2)))
    for (let at = 3; at < it.length; at++) {
      await write(process.stdout, it.slice(0, at))
      await write(process.stderr, it.slice(0, -1))
      await write(process.stdout, it.slice(at) + '\\n')
      await write(process.stderr, it.slice(-1) + '\\n')
    }
  })(process.argv[1])`
  const { output } = await supervise().run(node(script, SECRET), { redact })
  expect(output).toBe('[redacted]\n'.repeat(2 * (SECRET.length - 3)))
})

test('a large log has none of it', async () => {
  const supervisor = supervise({ stateDir: tempDir(), redact })
  const { taskId } = await supervisor.run(node(`console.log((process.argv[1] + ' ').repeat(200000))`, SECRET))
  const { outputPath } = await supervisor.getOutputSnapshot(taskId, 0)
  expect(readFileSync(outputPath, 'utf8') === `${'[redacted] '.repeat(200_000)}\n`).toBe(true)
})

test('a prompt is shown even if it ends like the start of a secret, and so is such an end of the output', async () => {
  const supervisor = supervise({ redact })
  const { taskId } = await supervisor.spawn(printsInput, { stdin: 'pipe' })
  await supervisor.write(taskId, 'Type yes')
  expect((await supervisor.waitForOutput(taskId, 'Type yes')).outcome).toBe('matched')
  await supervisor.write(taskId, `${SECRET.slice(1)} sk-4f`)
  supervisor.endInput(taskId)
  await supervisor.wait(taskId)
  expect((await supervisor.read(taskId)).text).toBe('Type yes[redacted] sk-4f')
})

test.each([
  ['utf-16le', undefined, Buffer.from(`\ufeffkey: ${SECRET}, 密码是一.\r\n`, 'utf16le')],
  ['gbk', 'gbk', Buffer.from(`key: ${SECRET}, \xc3\xdc\xc2\xeb\xca\xc7\xd2\xbb.\r\n`, 'latin1')],
])('output in %s', async (_, encoding, input) => {
  const { output } = await supervise({ redact }).run(printsInput, { input, encoding, redact: ['密码是一'] })
  expect(output).toBe('key: [redacted], [redacted].\n')
})

test('a task has its own secrets, its parent’s and its supervisor’s, but not its neighbour’s', async () => {
  const supervisor = supervise({ redact: ['of-supervisor'] })
  const parentId = supervisor.registerTask(untilStopped(), { redact: ['of-parent'] })
  const command = printed('of-supervisor', 'of-parent', 'of-task')
  const child = await supervisor.run(command, { parentId, redact: ['of-task'] })
  expect(child.output).toBe('[redacted] [redacted] [redacted]')
  expect((await supervisor.run(command)).output).toBe('[redacted] of-parent of-task')
})

test('quoting in the command does not hide a secret', async () => {
  const secret = `it's "a\\b"`
  const result = await supervise().run(printed(secret), { redact: [secret] })
  expect(result.command).toMatch(/ '\[redacted]'$/)
  expect(result).toMatchObject({ output: '[redacted]', description: result.command })
})

test("a hosted task's output, fields and failure", async () => {
  const stateDir = tempDir()
  const supervisor = supervise({ stateDir })
  const events = eventsOf(supervisor, ['start', 'end', 'output'])
  const task = {
    idPrefix: 'agent',
    kind: 'agent',
    description: `logs in with ${SECRET}`,
    toInfo: (base) => ({ ...base, request: { url: `https://example.test/?key=${SECRET}` } }),
    async start(sink) {
      for (const part of ['got sk-4f', '9a8b7c6d and sk-']) sink.appendOutput(part)
      throw new Error(`401 for ${SECRET}`)
    },
  }
  const taskId = supervisor.registerTask(task, { redact })
  const running = supervisor.getTask(taskId)
  expect(await supervisor.wait(taskId)).toMatchObject({
    description: 'logs in with [redacted]',
    stopReason: '401 for [redacted]',
    request: { url: 'https://example.test/?key=[redacted]' },
  })
  expect((await supervisor.read(taskId)).text).toBe('got [redacted] and sk-')
  expect(JSON.stringify([running, supervisor.list(false), events, filesIn(stateDir)])).not.toContain(SECRET)
})

test("the supervisor's reason to close is redacted for each task", async () => {
  const supervisor = supervise()
  const taskId = supervisor.registerTask(untilStopped(), { redact })
  await supervisor.close({ reason: `rotating ${SECRET}` })
  expect(supervisor.getTask(taskId).stopReason).toBe('rotating [redacted]')
})

test('a warning about a task has none', async () => {
  const supervisor = supervise({ redact })
  const warned = new Promise((resolve) => supervisor.once('warning', resolve))
  supervisor.once('start', () => {
    throw new Error(`cannot use ${SECRET}`)
  })
  supervisor.registerTask(new FunctionTask('', async () => {}))
  const { message, stack } = await warned
  expect(message).toBe('cannot use [redacted]')
  expect(stack).not.toContain(SECRET)
})

test('nor has one about a task that is over', async () => {
  const supervisor = supervise()
  const warned = new Promise((resolve) => supervisor.once('warning', resolve))
  async function start(sink) {
    await sink.settle({ status: 'completed' })
    await new Promise(setImmediate)
    throw new Error('too late', { cause: { token: SECRET } })
  }
  supervisor.registerTask({ idPrefix: 'a', kind: 'a', description: '', toInfo: (base) => base, start }, { redact })
  const error = await warned
  expect([error.message, error.cause]).toEqual(['too late', undefined])
})

test.each([
  ['SPAWN_FAILED', [`no-such-${SECRET}`], {}],
  ['SPAWN_FAILED', printed(), { cwd: `/no/such/${SECRET}` }],
  ['INVALID_ARGUMENT', printed(), { encoding: SECRET }],
  ['INVALID_ARGUMENT', printed(), { env: { [`TOKEN=${SECRET}`]: '' } }],
  ['INVALID_ARGUMENT', printed(), { env: [`TOKEN=${SECRET}`] }],
  ['INVALID_ARGUMENT', printed(), { stdin: SECRET }],
  ['INVALID_ARGUMENT', printed(), { taskId: `deploy-${SECRET}` }],
  ['INVALID_ARGUMENT', printed(), { pool: SECRET }],
  ['INVALID_ARGUMENT', { command: SECRET }, {}],
])('an error has none: %s for %j with %j', async (code, command, options) => {
  for (const run of [supervise({ redact }).run(command, options), supervise().run(command, { ...options, redact })].map(
    (running) => running.catch((error) => error),
  )) {
    const error = await run
    expect(error.code).toBe(code)
    expect(error.stack).not.toContain(SECRET)
  }
})

test.each([
  [['long enough', 'qzqzq'], 'redact[1] has 5 bytes'],
  ['qzqzqzqz', 'redact must be an array'],
  [[Buffer.from('qzqzqzqz')], 'redact[0] must be a string'],
  [[undefined], 'redact[0] must be a string'],
  [['qz'.repeat(40_000)], 'the limit is 65536'],
])('a bad value is refused without being shown %#', async (values, reason) => {
  const refusal = { code: 'INVALID_ARGUMENT', message: expect.stringContaining(reason) }
  expect(() => new Supervisor({ redact: values })).toThrow(expect.objectContaining(refusal))
  const error = await supervise()
    .run(printed(), { redact: values })
    .catch((thrown) => thrown)
  expect(error).toMatchObject(refusal)
  expect(error.message).not.toMatch(/qz|71 7a/)
})

test('a bad option beside the first secrets that a host has seen is not quoted', async () => {
  const host = startHost(
    async ({ Supervisor }, secret) => {
      await new Supervisor().run('exit', { timeoutMs: secret, redact: [secret] }).catch((error) => say(error.message))
    },
    [SECRET],
  )
  expect(await host.next()).toBe('options.timeoutMs must be a number of milliseconds, 0 or more, not this string')
})

test('the trace has none', async () => {
  const host = startHost(
    async ({ Supervisor, FunctionTask }, secret, command) => {
      const supervisor = new Supervisor({ redact: [secret] })
      await supervisor.run([secret]).catch(() => {})
      const { taskId } = await supervisor.spawn(command)
      const [{ pid }] = await supervisor.processes(taskId)
      await supervisor.adopt(pid, { parentId: taskId }).catch(() => {})
      await supervisor.stop(taskId, secret)
      await supervisor.wait(supervisor.registerTask(new FunctionTask(secret, () => Promise.reject(new Error(secret)))))
    },
    [SECRET, node('setTimeout(() => {}, 60000)', SECRET)],
    { env: { TASKWARDEN_LOG: 'trace' } },
  )
  const { code, stderr } = await host.exited
  expect([code, stderr]).toEqual([0, expect.stringContaining('[redacted]')])
  expect(stderr).not.toContain(SECRET)
})
