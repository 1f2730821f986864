/** The way from a public `Supervisor` to its insides, for the package's other entry points. */

import * as check from './check'
import type { Dispatcher } from './dispatcher'

const dispatchers = new WeakMap<object, Dispatcher>()

export function expose(supervisor: object, dispatcher: Dispatcher): void {
  dispatchers.set(supervisor, dispatcher)
}

export function dispatcherOf(supervisor: unknown): Dispatcher {
  return dispatchers.get(supervisor as object) ?? check.invalid('supervisor', 'a Supervisor', supervisor)
}
