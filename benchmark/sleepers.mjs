// The tests' sleeper, which records its pid and expires by itself.

import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { root } from './harness.mjs'

export function isAlive(pid) {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

/** In the script of `bash(script)`, `"$@"` starts a sleeper. */
export function sleepersIn(dir) {
  const file = join(dir, 'pids')
  const pids = () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1).map(Number) : [])
  return {
    bash: (script) => ['bash', '-c', script, 'bash', join(root, '__test__/fixtures/sleeper'), file],
    alive: () => pids().filter(isAlive),
    async started(count) {
      for (let waited = 0; pids().length < count; waited += 5) {
        if (waited > 10_000) throw new Error('The sleepers did not start')
        await sleep(5)
      }
    },
  }
}
