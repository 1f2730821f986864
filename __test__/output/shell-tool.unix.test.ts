import { join } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { shellTools } from '../../examples/shell-tool'
import { isAlive, root, sleepers, supervise, tempDir } from '../helpers'

const toolsFor = (options) => shellTools(supervise(), { cwd: tempDir(), ...options })
const idIn = (answer) => /\[(\S+) still running\]$/.exec(answer)[1]

test('a command gives its text and how it ended', async () => {
  const { run } = toolsFor({ maxBytes: 200 })
  expect(await run({ command: 'printf oops >&2; exit 3' })).toMatch(/^oops\n\[\S+ failed: exit code 3\]$/)
  expect(await run({ command: 'seq 100000' })).toMatch(/^1\n.*omitted.*\n100000\n\[\S+ completed: exit code 0\]$/s)
})

test('a slow command runs on, gives only what is new, and is stopped', async () => {
  const { run, output, stop } = toolsFor()
  const { S, started } = sleepers()
  const first = await run({ command: `echo ready; ${S}`, until: 'ready' })
  const taskId = idIn(first)
  expect(first).toBe(`ready\n[${taskId} still running]`)
  expect(await output({ taskId, waitMs: 0 })).toBe(`[${taskId} still running]`)
  const [pid] = await started()
  expect(await stop({ taskId })).toContain(`[${taskId} killed: Stopped by the model]`)
  expect(isAlive(pid)).toBe(false)
})

test('a question is answered', async () => {
  const { run, input } = toolsFor()
  const taskId = idIn(await run({ command: 'printf "Name: "; read n; echo "Hi $n"', terminal: true, until: 'Name: ' }))
  expect(await input({ taskId, keys: 'Ada\r', waitMs: 30_000 })).toBe(`Ada\nHi Ada\n[${taskId} completed: exit code 0]`)
})

test('an id that the model made up is named', async () => {
  expect(await toolsFor().output({ taskId: 'bash-1' })).toBe('There is no command with the id bash-1.')
})

test('the example passes a strict type check', () => {
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.Node16, types: ['node'] }
  const program = ts.createProgram([join(root, 'examples/shell-tool.ts')], options)
  expect(ts.getPreEmitDiagnostics(program).map((problem) => problem.messageText)).toEqual([])
})
