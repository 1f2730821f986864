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

test('a terminal has a size and takes keys, and its last words are kept', async (t) => {
  const { supervisor, taskId, shows } = await startTerminal(t)
  await supervisor.write(taskId, 'one\r')
  await shows('heard:one@90x20')
  await supervisor.write(taskId, 'quit\r')
  const { exitCode, cleanup } = await supervisor.wait(taskId)
  assert.deepEqual([exitCode, cleanup], [5, 'confirmed'])
  assert.match(await supervisor.screen(taskId), /heard:quit/)
})

test('a program on a terminal can be forced', async (t) => {
  const { supervisor, taskId, pid } = await startTerminal(t, { killGracePeriodMs: 0 })
  const { signal, cleanup } = await supervisor.stop(taskId)
  assert.deepEqual([signal, cleanup, isAlive(pid)], ['SIGKILL', 'confirmed', false])
})

test('a terminal can be resized', notUnderWine('Wine 8 cannot resize a pseudo-console'), async (t) => {
  const { supervisor, taskId } = await startTerminal(t)
  supervisor.resize(taskId, { cols: 70, rows: 30 })
  await eventually('the new size', async () => {
    await supervisor.write(taskId, 'two\r')
    return (await supervisor.screen(taskId)).includes('heard:two@70x30')
  })
})

test('the end of input reaches a program on a terminal', notUnderWine('Wine 8 takes Ctrl-Z as text'), async (t) => {
  const command = node('console.log(`<${fs.readFileSync(0, "utf8").trim()}>`)')
  const { status, output } = await supervise(t).run(command, { pty: true, input: 'unfinished', timeoutMs: 60_000 })
  assert.equal(status, 'completed')
  assert.match(output, /<unfinished>/)
})

const noCtrlC = notUnderWine('Wine 8 closes a pseudo-console at Ctrl-C')

test('a stop asks with Ctrl-C', noCtrlC, async (t) => {
  const { supervisor, taskId } = await startTerminal(t, { killGracePeriodMs: 60_000 })
  const { status, exitCode, cleanup } = await supervisor.stop(taskId)
  assert.deepEqual([status, exitCode, cleanup], ['killed', 3, 'confirmed'])
  assert.match(await supervisor.screen(taskId), /interrupted/)
})

test('SIGINT is Ctrl-C, and a program that ignores it is forced', noCtrlC, async (t) => {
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
