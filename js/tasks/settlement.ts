import { FAILURE_CLASSES } from '../core/arguments'
import { fieldOf, messageOf } from '../errors'
import type { Settlement } from '../types/task'

/** An abort error after `signal` has fired acknowledges the stop. Anything else is a failure. */
export function settlementFor(thrown: unknown, signal: AbortSignal): Settlement {
  const [name, cause, failureClass] = ['name', 'cause', 'failureClass'].map((field) => fieldOf(thrown, field))
  if (signal.aborted && (name === 'AbortError' || thrown === signal.reason || cause === signal.reason)) {
    return { status: 'killed' }
  }
  return {
    status: 'failed',
    stopReason: messageOf(thrown),
    failureClass: FAILURE_CLASSES.find((known) => known === failureClass),
  }
}
