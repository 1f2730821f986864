import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, fixture, isAlive, node, notUnderWine, supervise } from './helpers.mjs'

async function startTerminal(t, { mode = 'obedient', ...options } = {}) {
  const supervisor = supervise(t)
  const command = [process.execPath, fixture('terminal.cjs'), mode]
  const { taskId, pid } = await supervisor.spawn(command, { pty: { cols: 90, rows: 20 }, ...options })
  const shows = (text) => eventually(text, async () => (await supervisor.screen(taskId)).includes(text))
  await shows('ready@90x20')
  return { supervisor, taskId, pid, shows }
}

test('a terminal has a size, takes keys, and can be resized', async (t) => {
  const { supervisor, taskId, shows } = await startTerminal(t)
  await supervisor.write(taskId, 'one\r')
  await shows('heard:one@90x20')
  supervisor.resize(taskId, { cols: 70, rows: 30 })
  await eventually('the new size', async () => {
    await supervisor.write(taskId, 'two\r')
    return (await supervisor.screen(taskId)).includes('heard:two@70x30')
  })
})

test('the end of input reaches a program on a terminal', async (t) => {
  const { supervisor, taskId } = await startTerminal(t)
  await supervisor.write(taskId, 'unfinished')
  supervisor.endInput(taskId)
  assert.equal((await supervisor.wait(taskId)).status, 'completed')
  assert.match(await supervisor.screen(taskId), /heard:unfinished[^]*ended/)
})

test('a stop asks with Ctrl-C, and the last words are kept', async (t) => {
  const { supervisor, taskId } = await startTerminal(t, { killGracePeriodMs: 60_000 })
  const { status, exitCode, cleanup } = await supervisor.stop(taskId)
  assert.deepEqual([status, exitCode, cleanup], ['killed', 3, 'confirmed'])
  assert.match(await supervisor.screen(taskId), /interrupted/)
})

test('SIGINT is Ctrl-C, and a program that ignores it is forced', async (t) => {
  const { supervisor, taskId, pid, shows } = await startTerminal(t, { mode: 'stubborn', killGracePeriodMs: 200 })
  supervisor.sendSignal(taskId, 'SIGINT')
  await shows('interrupted')
  const { signal, cleanup } = await supervisor.stop(taskId)
  assert.deepEqual([signal, cleanup, isAlive(pid)], ['SIGKILL', 'confirmed', false])
})

const noHandles = notUnderWine("Wine 8 gives a pseudo-console's programs no standard handles")

test('the standard streams are the terminal', noHandles, async (t) => {
  const command = node('console.log([0, 1, 2].map(tty.isatty).join())')
  assert.match((await supervise(t).run(command, { pty: true })).output, /true,true,true/)
})
