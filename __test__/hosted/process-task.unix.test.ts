import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { PassThrough } from 'node:stream'
import { ProcessTask } from 'taskwarden'
import { expect, test, vi } from 'vitest'
import { eventsOf, isAlive, supervise } from '../helpers'

/** A real child_process, behind the interface that a remote one would have. */
function local(command) {
  const child = spawn('bash', ['-c', command], { stdio: ['ignore', 'pipe', 'pipe'] })
  const exit = once(child, 'exit').then(([code]) => code ?? -1)
  const { pid, stdout, stderr } = child
  return {
    pid,
    stdout,
    stderr,
    exitCode: null,
    wait: () => exit,
    kill: vi.fn(async (signal) => void child.kill(signal)),
    dispose: vi.fn(),
  }
}

const remote = (members) => ({
  pid: 7,
  exitCode: null,
  stdout: new PassThrough(),
  stderr: new PassThrough(),
  wait: () => new Promise(() => {}),
  kill: async () => {},
  dispose() {},
  ...members,
})

test('it reports the exit and both streams, and is then disposed of and released', async () => {
  const supervisor = supervise()
  const [process, onOutput, release] = [local('echo out; echo err >&2; exit 2'), vi.fn(), vi.fn()]
  const taskId = supervisor.registerTask(new ProcessTask(process, 'the command', 'fails', onOutput, release))
  expect(await supervisor.wait(taskId)).toMatchObject({
    taskId: expect.stringMatching(/^bash-/),
    kind: 'process',
    command: 'the command',
    pid: process.pid,
    status: 'failed',
    exitCode: 2,
  })
  expect(await supervisor.read(taskId, { stream: 'stderr' })).toMatchObject({ text: 'err\n' })
  expect(onOutput.mock.calls.toSorted()).toEqual([
    ['stderr', 'err\n'],
    ['stdout', 'out\n'],
  ])
  expect([process.dispose.mock.calls.length, release.mock.calls.length]).toEqual([1, 1])
})

test('it is asked, and then forced', async () => {
  const supervisor = supervise({ killGracePeriodMs: 50 })
  const process = local(`trap '' TERM; echo ready; exec sleep 120`)
  const taskId = supervisor.registerTask(new ProcessTask(process, '', ''))
  await supervisor.waitForOutput(taskId, 'ready')
  expect(await supervisor.stop(taskId)).toMatchObject({ status: 'killed', cleanup: 'confirmed' })
  expect([process.kill.mock.calls, isAlive(process.pid)]).toEqual([[['SIGTERM'], ['SIGKILL']], false])
})

test('a flood is killed at the cap', async () => {
  const supervisor = supervise({ maxOutputBytes: 3 << 20 })
  const taskId = supervisor.registerTask(new ProcessTask(local('exec yes'), '', ''))
  expect(await supervisor.wait(taskId)).toMatchObject({
    status: 'killed',
    stopCause: 'output-limit',
    cleanup: 'confirmed',
  })
  expect((await supervisor.getOutputSnapshot(taskId, 0)).outputSizeBytes).toBeLessThanOrEqual(3 << 20)
})

test('streams that stay open after the exit do not hold the task', async () => {
  const supervisor = supervise()
  const process = remote({ wait: async () => 0 })
  process.stdout.write('last words')
  const taskId = supervisor.registerTask(new ProcessTask(process, '', ''))
  expect(await supervisor.wait(taskId)).toMatchObject({ status: 'completed' })
  expect(await supervisor.readOutput(taskId)).toBe('last words')
})

test('a connection that drops is no proof that the process is gone', async () => {
  const supervisor = supervise()
  const taskId = supervisor.registerTask(
    new ProcessTask(remote({ wait: () => Promise.reject(new Error('link down')) }), '', ''),
  )
  expect(await supervisor.wait(taskId)).toMatchObject({
    status: 'failed',
    stopReason: 'link down',
    cleanup: 'unconfirmed',
  })
})

test('nor is a kill that fails', async () => {
  const supervisor = supervise({ killGracePeriodMs: 10 })
  const warnings = eventsOf(supervisor, ['warning'])
  const taskId = supervisor.registerTask(
    new ProcessTask(remote({ kill: () => Promise.reject(new Error('denied')) }), '', ''),
  )
  expect(await supervisor.stop(taskId)).toMatchObject({ status: 'killed', cleanup: 'unconfirmed' })
  expect(warnings.map(([, error]) => error.message)).toEqual(['denied', 'denied'])
})
