/** Rust cannot read `process.env`: a worker has its own, and so does a test that replaces it. */

import type { Channel } from './channel'

const lastSent = new WeakMap<Channel, { names: string[]; values: unknown[] }>()

/** Sends it if it has changed. Even reading it is the largest part of starting a command. */
export function shareEnvironment(channel: Channel): void {
  const { env } = process
  // `Object.keys` would ask the system about each name once more.
  const names = Object.getOwnPropertyNames(env)
  const values = names.map((name) => env[name])
  const sent = lastSent.get(channel)
  if (sent !== undefined && areSame(sent.names, names) && areSame(sent.values, values)) return

  const isSet = ([, value]: readonly unknown[]): boolean => value !== undefined
  const variables = names.map((name, index) => [name, values[index]] as const).filter(isSet)
  channel.send(
    'setHostEnv',
    variables.map(([name, value]) => [name, String(value)]),
  )
  lastSent.set(channel, { names, values })
}

function areSame(a: unknown[], b: unknown[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index])
}
