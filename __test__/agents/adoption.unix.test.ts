import { spawn } from 'node:child_process'
import { expect, onTestFinished, test } from 'vitest'
import { eventsOf, fixture, isAlive, sleepers, supervise } from '../helpers'

async function startAgent(options?, supervisor = supervise({ killGracePeriodMs: 100 })) {
  const { taskId, pid } = await supervisor.spawn([process.execPath, fixture('agent-cli.mjs')], {
    stdin: 'pipe',
    ...options,
  })
  const tell = (order) => supervisor.write(taskId, `${JSON.stringify(order)}\n`)
  const startShell = async (callId, script) => {
    await tell({ start: callId, script })
    const { line } = await supervisor.waitForOutput(taskId, `"callId":"${callId}"`)
    return JSON.parse(line).pid
  }
  /** As a host would: the agent calls the tool finished as soon as its shell has started. */
  const backgroundTool = async (callId, script) => {
    supervisor.beginTool(taskId, callId)
    const shell = await supervisor.adopt(await startShell(callId, script), { parentId: taskId, callId })
    supervisor.endTool(taskId, callId)
    return shell
  }
  const inFlight = () => supervisor.activity(taskId).toolsInFlight
  return { supervisor, taskId, pid, tell, startShell, backgroundTool, inFlight }
}

test('natural exit: the tool stays in flight until its shell is gone, and end comes first', async () => {
  const { supervisor, taskId, tell, backgroundTool, inFlight } = await startAgent()
  const shell = await backgroundTool('build', 'read; true')
  expect(shell).toMatchObject({
    kind: 'process',
    parentId: taskId,
    status: 'running',
    command: expect.stringContaining('read'),
  })
  const duringEnd = []
  supervisor.on('end', () => duringEnd.push(inFlight()))
  expect(inFlight()).toBe(1)
  await tell({ release: 'build' })
  expect(await supervisor.wait(shell.taskId)).toMatchObject({ status: 'completed', cleanup: 'confirmed' })
  expect([duringEnd, inFlight()]).toEqual([[1], 0])
})

test("the claim covers later forks, and outlasts the shell's first process", async () => {
  const { S, started, alive } = sleepers()
  const { supervisor, pid, tell, backgroundTool, inFlight } = await startAgent()
  const shell = await backgroundTool('serve', `read; ${S} &`)
  await tell({ release: 'serve' })
  const [forked] = await started()
  await expect.poll(() => isAlive(shell.pid)).toBe(false)
  expect(await supervisor.processes(shell.taskId)).toMatchObject([{ pid: forked }])
  expect([supervisor.getTask(shell.taskId).status, inFlight()]).toEqual(['running', 1])
  expect(await supervisor.stop(shell.taskId)).toMatchObject({ status: 'killed', cleanup: 'confirmed' })
  expect([alive(), isAlive(pid), inFlight()]).toEqual([[], true, 0])
})

test('expiry: the shells are stopped first, and the agent gets one fresh window', async () => {
  const { S, started, alive } = sleepers()
  const { supervisor, taskId, backgroundTool } = await startAgent({ toolTimeoutMs: 2500, idleTimeoutMs: 2500 })
  const ends = eventsOf(supervisor, ['end'])
  await Promise.all([backgroundTool('a', S), backgroundTool('b', `trap '' TERM; ${S}`)])
  await started(2)
  await supervisor.wait(taskId)
  const [first, second, agent] = ends.map(([, task]) => task)
  const timedOut = { status: 'timed_out', stopCause: 'idle', cleanup: 'confirmed' }
  expect([first, second, agent, alive()]).toMatchObject([timedOut, timedOut, { ...timedOut, taskId }, []])
  expect(agent.endedAt - second.endedAt).toBeGreaterThanOrEqual(2499)
})

test('several shells: each releases its own tool, and a repeated callId adopts once', async () => {
  const { supervisor, taskId, backgroundTool, inFlight } = await startAgent()
  const [a, b] = await Promise.all([backgroundTool('a', 'read'), backgroundTool('b', 'read')])
  expect(await supervisor.adopt(b.pid, { parentId: taskId, callId: 'b' })).toEqual(b)
  expect([supervisor.list().length, inFlight()]).toEqual([3, 2])
  await supervisor.stop(a.taskId)
  expect([isAlive(a.pid), isAlive(b.pid), inFlight()]).toEqual([false, true, 1])
})

test('finish: the result stands while the shells are cleared away', async () => {
  const { S, started, alive } = sleepers()
  const { supervisor, taskId, backgroundTool } = await startAgent()
  const shell = await backgroundTool('serve', `trap '' TERM; ${S}`)
  await started()
  supervisor.endInput(taskId)
  await supervisor.waitForOutput(taskId, '"result"')
  supervisor.observeTerminal(taskId, { status: 'completed' })
  expect(await supervisor.stopChildren(taskId)).toEqual({ completed: [], stopped: [shell.taskId], unconfirmed: [] })
  expect([await supervisor.stop(taskId), alive()]).toMatchObject([{ status: 'completed', cleanup: 'confirmed' }, []])
})

test('cancel: the shells go with the agent, each with one end', async () => {
  const { supervisor, taskId, backgroundTool } = await startAgent()
  const shells = await Promise.all([backgroundTool('a', 'sleep 120'), backgroundTool('b', 'sleep 120')])
  const ends = eventsOf(supervisor, ['end'])
  await supervisor.stopByUser(taskId)
  expect(ends.map(([, task]) => task.stopCause).toSorted()).toEqual(['parent', 'parent', 'request'])
  expect(shells.map((shell) => isAlive(shell.pid))).toEqual([false, false])
})

test('a shell that cannot be confirmed gets its one end, and is never reported as stopped', async () => {
  const { supervisor, taskId, pid, backgroundTool, inFlight } = await startAgent()
  const shell = await backgroundTool('serve', 'read')
  const ends = eventsOf(supervisor, ['end'])
  const keeper = (await supervisor.processes(taskId)).find((process) => process.pid === pid).parentPid
  expect(keeper).toBeGreaterThan(1)
  process.kill(keeper, 'SIGKILL')
  expect(await supervisor.stopChildren(taskId)).toEqual({ completed: [], stopped: [], unconfirmed: [shell.taskId] })
  expect([ends.filter(([, task]) => task.taskId === shell.taskId).length, inFlight()]).toEqual([1, 1])
})

test('what cannot be proved to descend is refused, never signalled, and holds nothing', async () => {
  const { supervisor, taskId, pid, startShell, inFlight } = await startAgent()
  const unrelated = spawn('sleep', ['120'])
  onTestFinished(() => void unrelated.kill())
  const anotherTasks = await (await startAgent({}, supervisor)).startShell('other', 'read')
  const dead = await startShell('dead', 'true')
  await expect.poll(() => isAlive(dead)).toBe(false)
  const events = eventsOf(supervisor)

  for (const refused of [unrelated.pid, anotherTasks, pid, dead, process.pid]) {
    const refusal = {
      code: 'NOT_OWNED',
      failureClass: 'policy-refusal',
      message: expect.stringContaining(`${refused}`),
    }
    await expect(supervisor.adopt(refused, { parentId: taskId, callId: 'call' })).rejects.toMatchObject(refusal)
  }
  await expect(supervisor.adopt(anotherTasks, { parentId: 'nobody' })).rejects.toMatchObject({ code: 'NOT_OWNED' })
  await expect(supervisor.adopt(0, { parentId: taskId })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  expect([events, inFlight(), supervisor.list(false).length]).toEqual([[], 0, 2])
  await supervisor.stop(taskId)
  expect([isAlive(unrelated.pid), isAlive(anotherTasks)]).toEqual([true, true])
})
