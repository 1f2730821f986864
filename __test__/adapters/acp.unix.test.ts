import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { sleepers, supervise, tempDir } from '../helpers'
import { connect } from './acp-connection'

test('a kill takes the whole tree, and reports the signal', async () => {
  const { S, started, alive } = sleepers()
  const { create } = connect(supervise({ killGracePeriodMs: 50 }))
  const terminal = await create({ command: `(trap '' TERM; exec ${S}) & exec ${S}` })
  await started(2)
  await terminal.kill()
  expect(alive()).toEqual([])
  expect(await terminal.waitForExit()).toEqual({ exitCode: null, signal: 'SIGTERM' })
})

test('what a command leaves running lasts until the release', async () => {
  const { S, started, alive } = sleepers()
  const terminal = await connect().create({ command: `${S} &` })
  expect((await terminal.waitForExit()).exitCode).toBe(0)
  const pids = await started()
  expect(alive()).toEqual(pids)
  await terminal.release()
  expect(alive()).toEqual([])
})

test("a program's absolute path is not taken for a shell line", async () => {
  const command = join(tempDir(), "it's a $program")
  writeFileSync(command, '#!/bin/sh\necho ran\n', { mode: 0o755 })
  expect((await connect().run({ command })).output).toBe('ran\n')
})
