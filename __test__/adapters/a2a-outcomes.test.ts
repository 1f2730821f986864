import { AsyncLocalStorage } from 'node:async_hooks'
import { Role } from '@a2a-js/sdk'
import { ContentTypeNotSupportedError } from '@a2a-js/sdk/errors'
import { ServerCallContext } from '@a2a-js/sdk/server'
import express from 'express'
import { superviseExecutor } from 'taskwarden/a2a'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { eventsOf, supervise, tempDir } from '../helpers'
import { aborted, FAILURE_KEY, forever, labelsOf, latch, requestFor, serve, stateOf, textOf } from './a2a-server'

const classOf = ({ status }) => status.message.metadata[FAILURE_KEY]

describe.each(['JSONRPC', 'HTTP+JSON'])('over %s', (binding) => {
  test('a turn that completes is passed on as it is', async () => {
    const { stream, supervisor } = await serve(({ begin, append, say }) => [begin(), append('x'), say('COMPLETED')], {
      binding,
    })
    const ends = eventsOf(supervisor, ['end'])
    const events = await stream()
    expect(labelsOf(events)).toEqual(['task', 'WORKING', 'artifact', 'COMPLETED'])
    expect(ends).toMatchObject([['end', { kind: 'agent', agentId: events[0].id, status: 'completed', pool: '' }]])
    expect(await supervisor.takeNotifications()).toEqual([])
  })

  test('an error is one Failed status, with a message, metadata.error and a class', async () => {
    const error = new Error('out of ideas')
    const { stream, send, get, supervisor } = await serve(({ begin }) => (begin(), Promise.reject(error)), { binding })
    const warnings = eventsOf(supervisor, ['warning'])
    const events = await stream()
    expect(labelsOf(events)).toEqual(['task', 'WORKING', 'FAILED'])
    const [{ id, contextId }, , failure] = events
    expect(failure.metadata).toEqual({ error: 'out of ideas' })
    expect(failure.status.message).toMatchObject({
      taskId: id,
      contextId,
      role: Role.ROLE_AGENT,
      parts: [{ content: { value: 'out of ideas' } }],
      metadata: { [FAILURE_KEY]: 'internal' },
      extensions: ['https://a2a-rust.com/extensions/failure/v1'],
    })
    expect((await get(id)).status).toEqual(failure.status)
    await expect.poll(() => warnings[0]?.[1]).toBe(error)
    expect(textOf((await send()).status.message)).toBe('out of ideas')
  })
})

test.for([
  [Object.assign(new Error('busy'), { failureClass: 'transient' }), 'busy', 'transient'],
  [Object.assign(new Error('odd'), { failureClass: 'made-up' }), 'odd', 'internal'],
  [new ContentTypeNotSupportedError('no video'), 'no video', 'invalid-request'],
  [new DOMException('its own abort', 'AbortError'), 'its own abort', 'internal'],
  ['only text', 'only text', 'internal'],
])('%s, thrown before any event, fails a well-formed task', async ([thrown, text, failureClass]) => {
  const { stream, send } = await serve(() => {
    throw thrown
  })
  expect(labelsOf(await stream())).toEqual(['task', 'FAILED'])
  const task = await send()
  expect([stateOf(task), textOf(task.status.message), classOf(task)]).toEqual(['FAILED', text, failureClass])
  expect(textOf(task.history[0])).toBe('go')
})

test('bus.finished() in a finally block does not cut off the failure', async () => {
  const { send } = await serve(async ({ begin, bus }) => {
    try {
      begin()
      await Promise.reject(new Error('late'))
    } finally {
      bus.finished()
    }
  })
  expect(stateOf(await send())).toBe('FAILED')
})

test.for([
  ['with a stateDir', () => ({ stateDir: tempDir() })],
  ['that retains nothing', () => ({ retention: { maxFinishedTasks: 0 } })],
])('a supervisor %s gives the same verdicts', async ([, options]) => {
  const { send, start, cancel } = await serve(
    ({ begin, text, signal }) => (begin(), text === 'throw' ? Promise.reject(new Error('no')) : aborted(signal)),
    { supervisor: supervise({ ...options(), pools: { hasty: { timeoutMs: 20 } } }) },
  )
  expect(classOf(await send('throw'))).toBe('internal')
  expect(classOf(await send('wait', { tenant: 'hasty' }))).toBe('budget-exhausted')
  expect(stateOf(await cancel(await start('wait')))).toBe('CANCELED')
})

describe('the deadline', () => {
  test.for([
    ['returns', () => {}],
    ['throws', () => Promise.reject(new Error('broken by the abort'))],
    ['says Canceled', ({ say }) => say('CANCELED')],
    ['says Completed', ({ say }) => say('COMPLETED')],
    ['never returns', forever],
  ])('is one budget-exhausted failure, if the executor then %s', async ([, react]) => {
    const told = latch()
    const { send, published, supervisor } = await serve(
      async (turn) => {
        turn.begin()
        await aborted(turn.signal)
        told.open(turn.taskId)
        await react(turn)
      },
      { timeoutMs: 30, killGracePeriodMs: Infinity },
    )
    const task = await send()
    expect([classOf(task), task.metadata.error]).toEqual(['budget-exhausted', expect.stringMatching(/^Timed out/)])
    expect(supervisor.getTask(await told).status).toBe('timed_out')
    expect(published).toEqual(['task', 'WORKING', 'FAILED'])
  })

  test.for([
    [{}, {}, 3_600_000],
    [{}, { timeoutMs: 70_000 }, 70_000],
    [{}, { timeoutMs: 0 }, undefined],
    [{ timeoutMs: 80_000 }, {}, 80_000],
    [{ pools: { acme: { timeoutMs: 7_200_000 } } }, { timeoutMs: 70_000 }, 7_200_000],
    [{ pools: { other: { timeoutMs: 1 }, '*': { maxRunningTasks: 1 } } }, {}, 3_600_000],
  ])('with %j and %j is %s', async ([limits, options, timeoutMs]) => {
    const supervisor = supervise(limits)
    const { start } = await serve(({ begin, signal }) => (begin(), aborted(signal)), { supervisor, ...options })
    await start('go', { tenant: 'acme' })
    expect(supervisor.list().map((turn) => turn.timeoutMs)).toEqual([timeoutMs])
  })

  test('fires after an hour of fake time', async () => {
    const { handler, published } = await serve(({ begin, signal }) => (begin(), aborted(signal)))
    vi.useFakeTimers()
    onTestFinished(() => void vi.useRealTimers())
    const sent = handler.sendMessage(requestFor(), new ServerCallContext())
    await vi.advanceTimersByTimeAsync(3_599_999)
    expect(published).toEqual(['task', 'WORKING'])
    await vi.advanceTimersByTimeAsync(1)
    expect(classOf(await sent)).toBe('budget-exhausted')
  })
})

describe("the executor's own last word", () => {
  test.for([
    ['COMPLETED', 'completed'],
    ['FAILED', 'failed'],
    ['REJECTED', 'failed'],
    ['CANCELED', 'killed'],
  ])('%s stands against later events and an error', async ([state, status]) => {
    const { send, published, supervisor } = await serve(({ begin, say, append, bus }) => {
      begin()
      say(state)
      append('late')
      bus.on('finished', () => {}).publish({ kind: 'message', data: {} })
      say('WORKING')
      throw new Error('late')
    })
    const events = eventsOf(supervisor, ['end', 'warning'])
    expect(stateOf(await send())).toBe(state)
    await expect
      .poll(() => events)
      .toMatchObject([
        ['end', { status }],
        ['warning', { message: 'late' }, expect.any(String)],
      ])
    expect(published).toEqual(['task', 'WORKING', state])
  })

  test('stands against the deadline, which still stops the executor', async () => {
    const stopped = latch()
    const { send, published, agent } = await serve(
      async ({ begin, say, signal }) => stopped.open((begin(), say('COMPLETED'), await aborted(signal))),
      { timeoutMs: 200 },
    )
    await Promise.all([send(), stopped])
    await agent.shutdown()
    expect(published).toEqual(['task', 'WORKING', 'COMPLETED'])
  })

  test('may be a message, after which no task is made', async () => {
    const { send, published, agent } = await serve(({ reply }) => (reply('hello'), Promise.reject(new Error('late'))))
    expect(textOf(await send())).toBe('hello')
    await agent.shutdown()
    expect(published).toEqual(['message'])
  })
})

test("each turn runs in its own caller's async context", async () => {
  const storage = new AsyncLocalStorage()
  const seen = {}
  const allBegun = latch()
  const { send, stream } = await serve(
    async ({ begin, say, text }) => {
      begin()
      seen[text] = [storage.getStore()]
      if (Object.keys(seen).length === 3) allBegun.open()
      await allBegun
      seen[text].push(storage.getStore())
      say('COMPLETED')
    },
    { middleware: [express.json(), (http, _, next) => storage.run(http.body.params.tenant, next)] },
  )
  await Promise.all([send('1', { tenant: 'a' }), send('2', { tenant: 'b' }), stream('3', { tenant: 'c' })])
  expect(seen).toEqual({ 1: ['a', 'a'], 2: ['b', 'b'], 3: ['c', 'c'] })
})

test('a handler that was not wrapped fails with advice, and runs nothing', async () => {
  const execute = vi.fn()
  const { bare } = await serve(execute)
  const task = await bare.sendMessage(requestFor(), new ServerCallContext())
  expect(textOf(task.status.message)).toContain('wrap(handler)')
  expect(execute).not.toHaveBeenCalled()
})

test('bad arguments are refused by name', async () => {
  const supervisor = supervise()
  expect(() => superviseExecutor({}, forever)).toThrow('supervisor.registerTask must be a function')
  expect(() => superviseExecutor(supervisor, { execute: forever })).toThrow('execute must be a function')
  expect(() => superviseExecutor(supervisor, forever, { timeout: 1 })).toThrow('Did you mean timeoutMs?')
  expect(() => superviseExecutor(supervisor, forever).wrap()).toThrow('handler must be an object')
  await expect(superviseExecutor(supervisor, forever).shutdown({ budgetMs: -1 })).rejects.toThrow('budgetMs')
})
