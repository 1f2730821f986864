import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { fixture, tempDir } from '../helpers'
import { contentsOf, finish, ids, reopen, stored, storeWith } from './helpers'

const record = (taskId, fields?) => ({
  taskId,
  kind: 'process',
  description: 'café',
  command: 'make',
  pid: 42,
  exitCode: 0,
  status: 'completed',
  startedAt: 1000,
  endedAt: 2000,
  ...fields,
})
const text = JSON.stringify(record('odd'), null, 2)

test.each([
  ['cut short', text.slice(0, 50), 'not a task record'],
  ['empty', '', 'empty'],
  ['binary', Buffer.from([0x89, 0x50, 0xff, 0x00]), 'neither UTF-8 nor UTF-16'],
  ["another program's", { name: 'package' }, 'not a task record'],
  ['an array', '[]', 'not a task record'],
  ['of an unknown status', record('odd', { status: 'paused' }), 'paused'],
  ['a copy of another', record('good'), 'under another name'],
  ['from a newer version', record('odd', { formatVersion: 2, status: 'running' }), 'format version 2'],
])('a file that is %s is named in a warning, hides nothing and is never overwritten', async (_, content, cause) => {
  const stateDir = storeWith({ 'odd.json': content, 'odd/output.log': 'its log', 'good.json': record('good') })
  const before = contentsOf(stateDir)
  const supervisor = await reopen(stateDir)
  expect(ids(supervisor.list(false))).toEqual(['good'])
  expect(supervisor.warnings).toEqual([expect.stringContaining(join(stateDir, 'tasks', 'odd.json'))])
  expect(supervisor.warnings[0]).toContain(cause)

  await supervisor.reconcile()
  expect(await finish(supervisor, 'new', { taskId: 'odd' })).toMatchObject({ status: 'completed' })
  await supervisor.remove('odd')
  await supervisor.close()
  expect(contentsOf(stateDir)).toEqual(before)
})

test.each([
  ['a byte order mark and CRLF', `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`],
  ['tabs and blank lines', `\n${text.replaceAll('  ', '\t')}\n\n`],
  ['UTF-16', Buffer.from(`\ufeff${text}`, 'utf16le')],
])('a record saved from an editor with %s opens', async (_, content) => {
  const supervisor = await reopen(storeWith({ 'odd.json': content }))
  expect([supervisor.getTask('odd'), supervisor.warnings]).toMatchObject([record('odd'), []])
})

test("Kimi Code's records open, and keep their own fields when they are rewritten", async () => {
  const running = { status: 'running', endedAt: null, exitCode: null, futureField: [1] }
  const stateDir = storeWith({
    'bash-done.json': record('bash-done'),
    'bash-done/output.log': 'built\n',
    'bash-open.json': record('bash-open', { ...running, detached: false }),
  })
  const supervisor = await reopen(stateDir)
  expect(supervisor.getTask('bash-done')).toEqual({ ...record('bash-done'), detached: true, cleanup: 'unconfirmed' })
  expect([await supervisor.readOutput('bash-done'), await supervisor.readOutput('bash-open')]).toEqual(['built\n', ''])
  expect(await supervisor.reconcile()).toMatchObject([{ taskId: 'bash-open', status: 'lost', detached: false }])
  expect(stored(stateDir, 'bash-open')).toMatchObject({ formatVersion: 1, status: 'lost', futureField: [1] })
})

test.each([
  [
    { task_id: 'bash-1', status: 'completed', exit_code: 0 },
    { kind: 'process', command: 'make', pid: 42, exitCode: 0, status: 'completed' },
  ],
  [
    { task_id: 'bash-2', status: 'awaiting_approval', ended_at: null },
    { status: 'running', endedAt: null, exitCode: null },
  ],
  [
    { task_id: 'bash-3', status: 'failed', timed_out: true, timeout_ms: 50 },
    { status: 'timed_out', timeoutMs: 50 },
  ],
  [
    { task_id: 'bash-4', status: 'killed', timed_out: true, stop_reason: 'enough' },
    { status: 'killed', stopReason: 'enough' },
  ],
  [
    { task_id: 'agent-5', status: 'failed', agent_id: 'a1', subagent_type: 'coder' },
    { kind: 'agent', agentId: 'a1', subagentType: 'coder', status: 'failed' },
  ],
])('so does the older %j', async (fields, expected) => {
  const old = {
    command: 'make',
    description: 'old',
    pid: 42,
    started_at: 1000,
    ended_at: 2000,
    exit_code: null,
    ...fields,
  }
  const supervisor = await reopen(storeWith({ [`${old.task_id}.json`]: old }))
  expect(supervisor.getTask(old.task_id)).toMatchObject({
    description: 'old',
    startedAt: 1000,
    detached: true,
    ...expected,
  })
})

// A released store is never regenerated: a new format gets a fixture of its own.
test('a store of format 1 opens whole', async () => {
  const stateDir = tempDir()
  cpSync(fixture('store-v1/state'), stateDir, { recursive: true })
  const expected = JSON.parse(readFileSync(fixture('store-v1/expected.json'), 'utf8'))
  const supervisor = await reopen(stateDir, { retention: { maxAgeMs: Infinity } })

  expect([supervisor.list(false), supervisor.warnings]).toEqual([expected.tasks, []])
  for (const { taskId, options, text } of expected.reads) {
    expect((await supervisor.read(taskId, options)).text).toBe(text)
  }
  expect(['read', 'write'].map((tool) => supervisor.isToolAllowed('agent', tool))).toEqual([true, false])
  expect(ids(await supervisor.reconcile())).toEqual(['unfinished'])
  expect(ids((await supervisor.takeNotifications()).map(({ task }) => task)).toSorted()).toEqual(expected.notifications)
})
