import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { SupervisorError } from 'taskwarden'

const PATIENCE_MS = 30_000
/** What a call can rightly be told when another lane got there first, or the machine is short. */
const REFUSALS = new Set([
  'TASK_LIMIT_EXCEEDED',
  'DUPLICATE_TASK_ID',
  'SPAWN_FAILED',
  'NOT_OWNED',
  'NOT_RUNNING',
  'CLOSED',
  'STORE_FAILED',
])
const WRONG_KIND_OF_TASK = /takes no input|has no terminal|its own ancestor/

/** Waits until `find` finds nothing. */
export async function eventually(fault, find) {
  for (let waited = 0; find().length > 0; waited += 50) {
    assert(waited < PATIENCE_MS, `${fault}: ${find()}`)
    await sleep(50)
  }
}

/** The call must settle, and may be refused. Resolves to its name, or to the refusal's code. */
export async function attempt(name, call) {
  const watchdog = setTimeout(() => assert.fail(`${name} hangs`), PATIENCE_MS)
  try {
    await call()
    return name
  } catch (error) {
    if (error instanceof SupervisorError && (REFUSALS.has(error.code) || WRONG_KIND_OF_TASK.test(error.message)))
      return error.code
    throw error
  } finally {
    clearTimeout(watchdog)
  }
}

/** Returns the check that every task which started has ended, exactly once, and counts them. */
export function watchEvents(supervisor) {
  const running = new Set()
  const faults = []
  let ended = 0
  supervisor.on('start', ({ taskId }) =>
    running.has(taskId) ? faults.push(`${taskId} started twice`) : running.add(taskId),
  )
  supervisor.on('end', ({ taskId, status }) => {
    ended++
    if (!running.delete(taskId) || status === 'running') faults.push(`${taskId} ended out of turn`)
  })
  // A function that throws after its task has ended is a warning too.
  supervisor.on(
    'warning',
    (error) => error.code === 'STORE_FAILED' || error.message === 'broke' || faults.push(error.stack),
  )
  return () => {
    assert.deepEqual(
      { faults, running: [...running], listed: supervisor.list() },
      { faults: [], running: [], listed: [] },
    )
    return ended
  }
}
