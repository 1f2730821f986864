import { setImmediate } from 'node:timers/promises'
import { RequestMalformedError, TaskNotFoundError, UnsupportedOperationError } from '@a2a-js/sdk/errors'
import { InMemoryTaskStore, ServerCallContext } from '@a2a-js/sdk/server'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { supervise } from '../helpers'
import { aborted, labelsOf, latch, requestFor, serve, stateOf, textOf } from './a2a-server'

const oneEach = () => supervise({ pools: { '*': { maxRunningTasks: 1 } } })

/** Works until `done` opens, then completes. */
const workingUntil =
  (done) =>
  async ({ begin, say, signal }) => {
    begin()
    await Promise.race([done, aborted(signal)])
    say('COMPLETED')
  }

describe.each(['JSONRPC', 'HTTP+JSON'])('over %s', (binding) => {
  test('a send to a working task is refused, and the first run is untouched', async () => {
    const done = latch()
    const { start, send, stream, get, published } = await serve(workingUntil(done), { binding })
    const taskId = await start('first')
    await expect(send('second', { taskId })).rejects.toThrow(UnsupportedOperationError)
    await expect(stream('third', { taskId })).rejects.toThrow('is still working')
    done.open()
    await expect.poll(async () => stateOf(await get(taskId))).toBe('COMPLETED')
    expect((await get(taskId)).history.map(textOf)).toEqual(['first'])
    expect(published).toEqual(['task', 'WORKING', 'COMPLETED'])
    await expect(send('fourth', { taskId })).rejects.toThrow(UnsupportedOperationError)
  })

  test('a full tenant is refused before any side effect, and others are not', async () => {
    const done = latch()
    const { start, send, stream, client } = await serve(workingUntil(done), { binding, supervisor: oneEach() })
    await start('go', { tenant: 'acme' })
    await expect(send('go', { tenant: 'acme' })).rejects.toThrow('The pool "acme" is full')
    await expect(stream('go', { tenant: 'acme' })).rejects.toThrow('The pool "acme" is full')
    expect((await client.listTasks({ tenant: 'acme', status: 0 })).tasks).toHaveLength(1)
    await start('go', { tenant: 'globex' })
    done.open()
    expect(stateOf(await send('go', { tenant: 'acme' }))).toBe('COMPLETED')
  })
})

test('of sends that arrive together, exactly as many run as the pool allows', async () => {
  const supervisor = supervise({ pools: { '*': { maxRunningTasks: 3 } } })
  const { handler } = await serve(workingUntil(latch()), { supervisor })
  // One context and one request for all, so that nothing but their order tells them apart.
  const call = [requestFor('go', { returnImmediately: true }), new ServerCallContext()]
  const results = await Promise.allSettled(Array.from({ length: 10 }, () => handler.sendMessage(...call)))
  const refusals = results.flatMap(({ reason }) => reason?.metadata ?? [])
  expect(refusals).toEqual(Array(7).fill({ code: 'TASK_LIMIT_EXCEEDED', failureClass: 'budget-exhausted' }))
  expect(supervisor.list().map(({ agentId }) => agentId)).toEqual(results.slice(0, 3).map(({ value }) => value.id))
})

test('the option pool replaces the tenant that the caller claims', async () => {
  const { start } = await serve(workingUntil(latch()), { supervisor: oneEach(), pool: () => 'everyone' })
  await start('go', { tenant: 'a' })
  await expect(start('go', { tenant: 'b' })).rejects.toThrow('The pool "everyone" is full')
})

test("another tenant's working task is simply not found", async () => {
  const { start, send, cancel, supervisor } = await serve(workingUntil(latch()))
  const taskId = await start('go', { tenant: 'acme' })
  await expect(send('go', { tenant: 'globex', taskId })).rejects.toThrow(TaskNotFoundError)
  await expect(cancel(taskId, 'globex')).rejects.toThrow(TaskNotFoundError)
  expect(supervisor.list()).toHaveLength(1)
})

test('the slot is free by the time a client hears of the end, however it came', async () => {
  const endings = {
    completes: ({ say }) => say('COMPLETED'),
    lingers: ({ say, signal }) => (say('COMPLETED'), aborted(signal)),
    throws: () => Promise.reject(new Error('no')),
    asks: ({ say }) => say('INPUT_REQUIRED'),
    waits: ({ signal }) => aborted(signal),
  }
  const { send, start, cancel, handler, supervisor } = await serve((turn) => (turn.begin(), endings[turn.text](turn)), {
    supervisor: oneEach(),
  })
  for (const ending of ['completes', 'lingers', 'throws', 'asks']) await send(ending)
  await cancel(await start('waits'))
  const malformed = [{ message: { messageId: '' } }, new ServerCallContext()]
  await expect(handler.sendMessage(...malformed)).rejects.toThrow(RequestMalformedError)
  await expect(handler.sendMessageStream(...malformed).next()).rejects.toThrow(RequestMalformedError)
  expect(supervisor.list()).toEqual([])
  await start('waits')
  await expect(start('waits')).rejects.toThrow('is full, with 1 running')
})

test('a task whose end the store has yet to record takes no second run', async () => {
  const [store, recorded] = [new InMemoryTaskStore(), latch()]
  const save = store.save.bind(store)
  store.save = async (task, context) => save(task, context, stateOf(task) === 'COMPLETED' && (await recorded))
  const { start, send, published } = await serve(workingUntil(), { store })
  const taskId = await start()
  await expect(send('again', { taskId })).rejects.toThrow('is still working')
  recorded.open()
  expect(published).toEqual(['task', 'WORKING', 'COMPLETED'])
})

test('a turn is stopped when its send fails, because nothing would store its result', async () => {
  const stopped = latch()
  const { handler } = await serve(async ({ say, signal }) => {
    say('WORKING')
    await aborted(signal)
    stopped.open(signal.reason.message)
  })
  await expect(handler.sendMessageStream(requestFor(), new ServerCallContext()).next()).rejects.toThrow(
    'before initial',
  )
  expect(await stopped).toMatch(/^The request failed: .*before initial/)
})

describe.each(['INPUT_REQUIRED', 'AUTH_REQUIRED'])('the continuation of %s', (state) => {
  /** The first turn asks and lingers until `returned`. The second works until `done`. */
  async function parked(returned, done?) {
    const order = []
    const server = await serve(
      async (turn) => {
        order.push(`${turn.text} begins`)
        if (turn.text !== 'ask') return workingUntil(done)(turn)
        turn.begin()
        turn.say(state)
        await Promise.race([returned, aborted(turn.signal)])
        order.push('ask returns')
      },
      { supervisor: oneEach() },
    )
    const task = await server.send('ask')
    expect(stateOf(task)).toBe(state)
    const answer = (fields?) =>
      server.handler.sendMessage(requestFor('answer', { taskId: task.id, ...fields }), new ServerCallContext())
    return { ...server, order, answer, taskId: task.id }
  }

  test('runs as a new turn', async () => {
    const { stream, taskId } = await parked()
    expect(labelsOf(await stream('answer', { taskId }))).toEqual(['task', 'WORKING', 'COMPLETED'])
  })

  test('is the only reader left on the bus, so that no chunk is stored twice', async () => {
    const { stream, send } = await serve(({ begin, append, say, text }) => {
      begin()
      append(text)
      say(text === 'answer' ? 'COMPLETED' : state)
    })
    const [{ id: taskId }] = await stream('ask')
    await send('ask again', { taskId })
    const [{ parts }] = (await send('answer', { taskId })).artifacts
    expect(parts.map(({ content }) => content.value)).toEqual(['ask', 'ask again', 'answer'])
  })

  test("waits for the previous turn's release and takes over its slot", async () => {
    const returned = latch()
    const { answer, order } = await parked(returned)
    const answered = answer()
    await setImmediate()
    expect(order).toEqual(['ask begins'])
    returned.open()
    expect(stateOf(await answered)).toBe('COMPLETED')
    expect(order).toEqual(['ask begins', 'ask returns', 'answer begins'])
  })

  test('is refused after 5 s of waiting, and can be sent again', async () => {
    const returned = latch()
    const { answer } = await parked(returned)
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    onTestFinished(() => void vi.useRealTimers())
    const refused = vi.fn()
    answer().catch(refused)
    await vi.advanceTimersByTimeAsync(4999)
    expect(refused).not.toHaveBeenCalled()
    await vi.advanceTimersByTimeAsync(1)
    expect(refused).toHaveBeenCalledWith(expect.any(UnsupportedOperationError))
    returned.open()
    expect(stateOf(await answer())).toBe('COMPLETED')
  })

  test('runs once when two are waiting', async () => {
    const returned = latch()
    const { answer, order } = await parked(returned, latch())
    const answers = Promise.allSettled([1, 2].map(() => answer({ returnImmediately: true })))
    await setImmediate()
    returned.open()
    expect((await answers).map(({ reason }) => reason?.name)).toEqual([undefined, 'UnsupportedOperationError'])
    expect(order).toEqual(['ask begins', 'ask returns', 'answer begins'])
  })
})

describe('a stream whose consumer has left', () => {
  const finishingAfter =
    (left, finish) =>
    async ({ begin, append, say }) => {
      begin()
      await left
      append('result')
      finish(say)
    }

  test.for([
    ['COMPLETED', (say) => say('COMPLETED')],
    ['FAILED', () => JSON.parse('{')],
  ])('still stores the rest, up to %s', async ([state, finish]) => {
    const left = latch()
    const { handler, get } = await serve(finishingAfter(left, finish))
    const stream = handler.sendMessageStream(requestFor(), new ServerCallContext())
    const { id } = (await stream.next()).value.payload.value
    await stream.return()
    left.open()
    await expect.poll(async () => stateOf(await get(id))).toBe(state)
    expect((await get(id)).artifacts.map(textOf)).toEqual(['result'])
  })

  test('without saying so is stored too, and loses nothing if it comes back', async () => {
    const { handler, get } = await serve(finishingAfter(undefined, (say) => say('COMPLETED')))
    const stream = handler.sendMessageStream(requestFor(), new ServerCallContext())
    const { id } = (await stream.next()).value.payload.value
    await expect.poll(async () => stateOf(await get(id))).toBe('COMPLETED')
    const rest = []
    for await (const { payload } of stream) rest.push(payload.$case)
    expect(rest).toEqual(['statusUpdate', 'artifactUpdate', 'statusUpdate'])
  })

  test('by closing its connection can subscribe again', async () => {
    const [left, controller] = [latch(), new AbortController()]
    const { client } = await serve(finishingAfter(left, (say) => say('COMPLETED')))
    const { value } = await client.sendMessageStream(requestFor(), { signal: controller.signal }).next()
    controller.abort()
    const seen = []
    for await (const { payload } of client.resubscribeTask({ id: value.payload.value.id })) {
      seen.push(payload.$case)
      left.open()
    }
    expect(seen).toEqual(['task', 'artifactUpdate', 'statusUpdate'])
  })
})
