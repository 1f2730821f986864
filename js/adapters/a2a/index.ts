/** `taskwarden/a2a`: runs the turns of an @a2a-js/sdk agent as supervised tasks. */

import { EventEmitter, on } from 'node:events'
import * as check from '../../core/check'
import type { Supervisor } from '../../index'
import { Admission } from './admission'
import { CANCELED_BY_CLIENT, canceled } from './events'
import { override } from './override'
import type { A2ARequestHandler, ExecutionEventBus } from './sdk'
import type { SupervisedTurn } from './turn'
import type { Execute, ExecutorOptions, SupervisedExecutor } from './types'

export type { ExecutorOptions, SupervisedExecutor, Turn } from './types'

const executorOptions = check.fields({
  pool: check.callback(),
  timeoutMs: check.duration,
  killGracePeriodMs: check.duration,
})

/**
 * Gives each call of `execute` a slot, a deadline, a signal and commands that end with it, and
 * publishes the terminal status when it throws, times out or is stopped.
 */
export function superviseExecutor(
  supervisor: Supervisor,
  execute: Execute,
  options?: ExecutorOptions,
): SupervisedExecutor {
  check.callback()(check.anyObject(supervisor, 'supervisor').registerTask, 'supervisor.registerTask')
  check.callback()(execute, 'execute')
  const admission = new Admission(supervisor, executorOptions(options, 'options') as ExecutorOptions)
  /** `cancelTask` is not told the context of a parked task, but it is given the same bus. */
  const contextIds = new WeakMap<ExecutionEventBus, string>()

  return {
    executor: {
      async execute(request, bus) {
        contextIds.set(bus, request.contextId)
        await admission.claim(request).run(execute, request, bus)
      },
      // The SDK waits for a terminal status after this call, without a limit.
      async cancelTask(taskId, bus) {
        if (await admission.turnOf(taskId)?.cancel(bus)) return
        bus.publish(canceled({ taskId, contextId: contextIds.get(bus) ?? '' }, CANCELED_BY_CLIENT))
      },
    },
    wrap: (handler) => wrap(handler, admission),
    shutdown: (closing) => admission.close(closing),
  }
}

function wrap(handler: A2ARequestHandler, admission: Admission): A2ARequestHandler {
  check.callback()(check.anyObject(handler, 'handler').sendMessage, 'handler.sendMessage')
  return override(handler, {
    async sendMessage(send, context) {
      const turn = await admission.admit(handler, send, context)
      return sending(turn, () => handler.sendMessage(send, context))
    },

    // The SDK stores an event only when its stream is read. So it is read to the end here,
    // whether the consumer keeps up, falls behind or leaves.
    async *sendMessageStream(send, context) {
      const turn = await admission.admit(handler, send, context)
      const relay = new EventEmitter()
      const responses = on(relay, 'response', { close: ['end'] })
      const drained = sending(turn, async () => {
        for await (const response of handler.sendMessageStream(send, context)) relay.emit('response', response)
      })
      const end = (): boolean => relay.emit('end')
      drained.then(end, end)
      for await (const [response] of responses) yield response
      await drained
    },
  })
}

/** A handler can answer or refuse without calling the executor, and the slot must return then too. */
async function sending<Answer>(turn: SupervisedTurn, send: () => Promise<Answer>): Promise<Answer> {
  try {
    const answer = await send()
    turn.skip()
    return answer
  } catch (thrown) {
    turn.abandon(thrown)
    throw thrown
  }
}
