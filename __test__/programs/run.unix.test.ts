// `taskwarden run`

import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { root, sleepers, startHost } from '../helpers'

const cli = [join(root, 'dist/cli.js'), 'run']
const run = (args, input?) => spawnSync(process.execPath, [...cli, ...args], { encoding: 'utf8', input })

test('passes the streams and the exit code on, and stops what is left', async () => {
  const { S, alive } = sleepers()
  const result = run(['--', 'sh', '-c', `${S} & cat; echo "$0" >&2; exit 3`, '--help; $x'], 'a\0\r\n')
  expect(result).toMatchObject({ status: 3, stdout: 'a\0\r\n', stderr: '--help; $x\n' })
  expect(alive()).toEqual([])
})

test.each([
  [['--timeout', 'soon', '--', 'true'], 125, /--timeout .*"soon"/],
  [['--grace', '5', '--', 'true'], 125, /--grace .*"5"/],
  [['--max-memory', '2X', '--', 'true'], 125, /--max-memory/],
  [['--tmeout', '1s', '--', 'true'], 125, /--tmeout/],
  [['true'], 125, /after "--"/],
  [['--', 'no-such-program'], 127, /no-such-program/],
  [['--timeout', '50ms', '--', 'sleep', '60'], 124, /50 ?ms/],
])('%j exits with %i, and says why', (args, status, message) => {
  expect(run(args)).toMatchObject({ status, stdout: '', stderr: expect.stringMatching(message) })
})

test.each(['SIGTERM', 'SIGKILL'])('takes the tree with it at %s', async (signal) => {
  const { S, started, alive } = sleepers()
  const child = spawn(process.execPath, [...cli, '--', 'sh', '-c', `${S} & ${S}`], { stdio: 'ignore' })
  await started(2)
  child.kill(signal)
  expect(await once(child, 'exit')).toEqual([null, signal])
  await expect.poll(alive).toEqual([])
})

test('goes when its client is killed', async () => {
  const { argv, started, alive } = sleepers()
  const main = (_, args) => require('node:child_process').spawn(process.execPath, args, { stdio: 'ignore' })
  const client = startHost(main, [[...cli, '--', ...argv]])
  await started()
  await client.kill()
  await expect.poll(alive).toEqual([])
})
