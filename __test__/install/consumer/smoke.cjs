// The main job, on whichever copy of the package it is given.

const assert = require('node:assert/strict')
const { existsSync } = require('node:fs')

// It forks twice, leaves the session and ignores SIGTERM.
const DAEMON = `(setsid sh -c 'trap "" TERM; echo daemon $$ ready; exec sleep 120' &); sleep 120`

module.exports = async function smoke({ Supervisor, SupervisorError }) {
  const supervisor = new Supervisor({ killGracePeriodMs: 100 })

  const { status, exitCode, output } = await supervisor.run('echo héllo; exit 3')
  assert.deepEqual({ status, exitCode, output }, { status: 'failed', exitCode: 3, output: 'héllo\n' })
  await assert.rejects(supervisor.run(['/no/such/program']), SupervisorError)

  const { taskId } = await supervisor.spawn(DAEMON)
  const { line } = await supervisor.waitForOutput(taskId, /daemon \d+ ready/)
  const isAlive = () => existsSync(`/proc/${line.split(' ')[1]}`)
  assert.ok(isAlive())
  const stopped = await supervisor.stop(taskId)
  assert.deepEqual([stopped.status, stopped.cleanup, stopped.containment], ['killed', 'confirmed', 'tree'])
  assert.ok(!isAlive())

  await supervisor.close()
  console.log('ok')
}
