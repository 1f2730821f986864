import { setImmediate } from 'node:timers/promises'
import { TaskNotCancelableError } from '@a2a-js/sdk/errors'
import { InMemoryTaskStore, ServerCallContext } from '@a2a-js/sdk/server'
import { describe, expect, test } from 'vitest'
import { isAlive, node, supervise, untilStopped } from '../helpers'
import { aborted, forever, labelsOf, latch, requestFor, serve, stateOf, textOf } from './a2a-server'

/** Works until its signal fires, and then does `react`. */
const onStop = (react) => async (turn) => {
  turn.begin()
  await aborted(turn.signal)
  await react(turn)
}

describe('cancelTask', () => {
  test.for([
    ['returns', () => {}],
    ['throws the reason', ({ signal }) => signal.throwIfAborted()],
    ['throws something else', () => Promise.reject(new Error('broken by the abort'))],
    ['says Canceled', ({ say }) => say('CANCELED')],
    ['asks a question', ({ say }) => say('INPUT_REQUIRED')],
    ['never returns', forever],
  ])('ends a running task once, if the executor %s', async ([, react]) => {
    const { stream, cancel, published, supervisor } = await serve(onStop(react), { killGracePeriodMs: 200 })
    const streamed = stream()
    await expect.poll(() => published).toContain('WORKING')
    const [{ agentId, taskId }] = supervisor.list()
    expect((await Promise.all([cancel(agentId), cancel(agentId)])).map(stateOf)).toEqual(['CANCELED', 'CANCELED'])
    expect(labelsOf(await streamed)).toEqual(['task', 'WORKING', 'CANCELED'])
    expect(published).toEqual(['task', 'WORKING', 'CANCELED'])
    expect(supervisor.getTask(taskId).status).toBe('killed')
  })

  test('says so when the executor did not stop', async () => {
    const { start, cancel } = await serve(onStop(forever), { killGracePeriodMs: 10 })
    expect(textOf((await cancel(await start())).status.message)).toMatch(/did not stop/)
  })

  test('loses to a result that the executor had ready', async () => {
    const { start, cancel, get } = await serve(onStop(({ say }) => say('COMPLETED')))
    const id = await start()
    await expect(cancel(id)).rejects.toThrow(TaskNotCancelableError)
    expect(stateOf(await get(id))).toBe('COMPLETED')
  })

  test('loses to a result that the store has yet to record', async () => {
    const [store, recorded] = [new InMemoryTaskStore(), latch()]
    const save = store.save.bind(store)
    store.save = async (task, context) => save(task, context, stateOf(task) === 'COMPLETED' && (await recorded))
    const { start, handler } = await serve(({ begin, say, signal }) => (begin(), say('COMPLETED'), aborted(signal)), {
      store,
    })
    const canceled = handler.cancelTask({ id: await start() }, new ServerCallContext())
    await setImmediate()
    recorded.open()
    await expect(canceled).rejects.toThrow(TaskNotCancelableError)
  })

  test('stores no chunk twice', async () => {
    const { start, cancel } = await serve(async ({ begin, append, signal }) => {
      begin()
      append('before')
      await aborted(signal)
      append('after')
    })
    const { artifacts } = await cancel(await start())
    expect(artifacts[0].parts.map(({ content }) => content.value)).toEqual(['before'])
  })

  test.for([
    ['INPUT_REQUIRED', 'has returned'],
    ['INPUT_REQUIRED', 'lingers'],
    ['AUTH_REQUIRED', 'has returned'],
    ['AUTH_REQUIRED', 'lingers'],
  ])('ends a task parked in %s, whose executor %s', async ([state, executor]) => {
    const { send, cancel, published, supervisor } = await serve(async ({ begin, say, signal }) => {
      begin()
      say(state)
      if (executor === 'lingers') await aborted(signal)
    })
    const { id, contextId } = await send()
    const task = await cancel(id)
    expect([stateOf(task), task.status.message.contextId]).toEqual(['CANCELED', contextId])
    expect([published, supervisor.list()]).toEqual([['task', 'WORKING', state, 'CANCELED'], []])
  })

  test('keeps a continuation that has been admitted from running', async () => {
    const [store, saving, saved, texts] = [new InMemoryTaskStore(), latch(), latch(), []]
    const load = store.load.bind(store)
    store.load = async (id, context) => (id === 'reference' && (saving.open(), await saved), load(id, context))
    const { send, cancel, client } = await serve(
      ({ begin, say, text }) => [texts.push(text), begin(), say('INPUT_REQUIRED')],
      {
        store,
      },
    )
    const { id } = await send('ask')
    const answer = requestFor('answer', { taskId: id })
    answer.message.referenceTaskIds = ['reference']
    const answered = client.sendMessage(answer)
    await saving
    expect(stateOf(await cancel(id))).toBe('CANCELED')
    saved.open()
    expect([stateOf(await answered), texts]).toEqual(['CANCELED', ['ask']])
  })
})

describe('shutdown', () => {
  test('publishes Canceled only after the executor has returned', async () => {
    const [told, returned] = [latch(), latch()]
    const { stream, agent, published, supervisor } = await serve(
      onStop(({ append }) => (append('partial'), told.open(), returned)),
    )
    const streamed = stream()
    await expect.poll(() => published).toContain('WORKING')
    const [{ taskId }] = supervisor.list()
    const closed = agent.shutdown()
    await told
    await setImmediate()
    expect(published).not.toContain('CANCELED')
    returned.open()
    expect(await closed).toEqual({ completed: [], stopped: [taskId], unconfirmed: [] })
    expect(published).toEqual(['task', 'WORKING', 'artifact', 'CANCELED'])
    expect(textOf((await streamed).at(-1).status.message)).toBe('The server is shutting down')
  })

  test.for([
    ['CANCELED', ({ signal }) => signal.throwIfAborted()],
    ['COMPLETED', ({ say }) => say('COMPLETED')],
    ['FAILED', () => Promise.reject(new Error('cannot save'))],
    ['INPUT_REQUIRED', ({ say }) => say('INPUT_REQUIRED')],
  ])('leaves %s in the store, after what the executor did', async ([state, react]) => {
    const { start, agent, handler, published } = await serve(onStop(react))
    const id = await start()
    await agent.shutdown()
    expect(stateOf(await handler.getTask({ id }, new ServerCallContext()))).toBe(state)
    expect(published).toEqual(['task', 'WORKING', state])
  })

  test('lets a turn finish within the completion window, and admits no more', async () => {
    const done = latch()
    const { start, send, agent, get } = await serve(async ({ begin, say }) => (begin(), await done, say('COMPLETED')))
    const id = await start()
    const closed = agent.shutdown({ completionMs: 60_000 })
    await expect(send()).rejects.toThrow('The server is shutting down')
    done.open()
    expect(await closed).toMatchObject({ completed: [expect.any(String)], stopped: [] })
    expect(stateOf(await get(id))).toBe('COMPLETED')
  })

  test('gives up on stuck turns within one budget, and ends their tasks', async () => {
    const { start, agent, get } = await serve(onStop(forever), { killGracePeriodMs: Infinity })
    const ids = await Promise.all(Array.from({ length: 40 }, () => start()))
    expect((await agent.shutdown({ budgetMs: 50 })).unconfirmed).toHaveLength(40)
    for (const id of ids) expect(textOf((await get(id)).status.message)).toMatch(/shutting down.*did not stop/)
  })

  test("leaves parked tasks and the supervisor's other work alone, and can be repeated", async () => {
    const { send, agent, get, supervisor } = await serve(({ begin, say }) => (begin(), say('INPUT_REQUIRED')))
    const other = supervisor.registerTask(untilStopped())
    const { id } = await send()
    await agent.shutdown()
    expect(await agent.shutdown()).toEqual({ completed: [], stopped: [], unconfirmed: [] })
    expect([stateOf(await get(id)), supervisor.getTask(other).status]).toEqual(['INPUT_REQUIRED', 'running'])
  })

  test('of the supervisor itself cancels turns and refuses sends', async () => {
    const { start, send, get, supervisor } = await serve(onStop(() => {}))
    const id = await start()
    await supervisor.close({ reason: 'Deploying' })
    expect(textOf((await get(id)).status.message)).toBe('Deploying')
    await expect(send()).rejects.toThrow('closed')
  })
})

describe('commands', () => {
  const lasting = node('setTimeout(() => {}, 60_000)')

  test('give their result to the turn', async () => {
    const { send } = await serve(async ({ run, reply }) => reply((await run(node('console.log(6 * 7)'))).output))
    expect(textOf(await send())).toBe('42\n')
  })

  test.for([
    ['completes', ({ say }) => say('COMPLETED')],
    ['asks', ({ say }) => say('INPUT_REQUIRED')],
    ['throws', () => Promise.reject(new Error('no'))],
    ['times out', forever],
  ])('end with a turn that %s', async ([ending, end]) => {
    const spawned = latch()
    const { send, supervisor } = await serve(
      async (turn) => {
        turn.begin()
        spawned.open(await turn.spawn(lasting))
        await end(turn)
      },
      { timeoutMs: ending === 'times out' ? 500 : 0, killGracePeriodMs: 10 },
    )
    await send()
    const { taskId, pid } = await spawned
    expect(await supervisor.wait(taskId)).toMatchObject({ status: 'killed', cleanup: 'confirmed' })
    // On a busy machine the deadline can come before the command has a process.
    expect(pid > 0 && isAlive(pid)).toBe(false)
  })

  test.for(['cancel', 'shutdown'])('are gone when a %s answers, and take no slot of the tenant', async (how) => {
    const running = latch()
    const { start, cancel, agent } = await serve(
      async ({ begin, run }) => void (begin(), await run(lasting, { onStart: running.open })),
      { supervisor: supervise({ pools: { '*': { maxRunningTasks: 1 } } }) },
    )
    const id = await start()
    const { pid } = await running
    await (how === 'cancel' ? cancel(id) : agent.shutdown())
    expect(isAlive(pid)).toBe(false)
  })

  test('are gone before the next turn begins', async () => {
    let pid
    const { send } = await serve(async ({ begin, say, spawn, reply, text }) => {
      if (text === 'answer') return reply(`alive: ${isAlive(pid)}`)
      begin()
      pid = (await spawn(lasting)).pid
      say('INPUT_REQUIRED')
    })
    expect(textOf(await send('answer', { taskId: (await send('ask')).id }))).toBe('alive: false')
  })

  test('cannot be started once the turn is over', async () => {
    const kept = latch()
    const { send } = await serve((turn) => (turn.reply('done'), kept.open(turn)))
    await send()
    const { run, spawn } = await kept
    for (const start of [run, spawn]) await expect(start(lasting)).rejects.toMatchObject({ code: 'NOT_RUNNING' })
  })
})
