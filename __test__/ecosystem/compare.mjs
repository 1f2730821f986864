// Each backend beside the runner that its SDK ships or shows, on the same commands. Each cell has a host of its own.

import { exec, fork } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { BashSession } from '@anthropic-ai/sdk/tools/agent-toolset/node'
import { Supervisor } from 'taskwarden'
import { createAnthropicBash, createOpenAIShell, createSandboxSession } from 'taskwarden/backends'
import { mark, until } from './support.mjs'

const timeoutMs = 2000
const open = (create) => create(new Supervisor({ killGracePeriodMs: 300 }), { timeoutMs })
const both = ({ stdout, stderr }) => stdout + stderr

const RUNNERS = {
  createOpenAIShell: async (command) =>
    both((await (await open(createOpenAIShell)).run({ commands: [command] })).output[0]),
  createAnthropicBash: async (command) => (await (await open(createAnthropicBash)).execute({ command })).text,
  createSandboxSession: async (command) => both(await (await open(createSandboxSession)).run({ command })),
  "Anthropic's BashSession": (command) =>
    new BashSession('/tmp', process.env).exec(command, { timeoutMs }).then(({ output }) => output, String),
  'child_process.exec': (command) =>
    new Promise((resolve) => exec(command, { timeout: timeoutMs }, (_, stdout, stderr) => resolve(stdout + stderr))),
}

const waited = ({ ms }) => (ms < timeoutMs ? 'returns' : 'waits for the timeout')
const CASES = {
  'A timeout': [
    'echo so far; setsid sleep 9 & sleep 9; :',
    ({ text, left }) => `output ${text.includes('so far\n') ? 'kept' : 'lost'}, ${left} left`,
  ],
  'A daemon, and then the host exits': ['(setsid sleep 9 &)', (seen) => `${waited(seen)}, ${seen.leftAtLast} left`],
  'A flood': [
    'seq 1000000',
    ({ text }) => `${Math.round(text.length / 1000)} KB, end ${text.includes('\n1000000') ? 'kept' : 'lost'}`,
  ],
  'A prompt': ['printf "Sure? "; read answer', waited],
  'Colour and a progress bar': [
    String.raw`printf '1%%\r50%%\r\033[32mdone\033[0m\n'`,
    ({ text }) => (text.trim() === 'done' ? 'plain' : text.includes('\x1b') ? 'raw' : 'every frame'),
  ],
  'A killed host': ['setsid sleep 9 & sleep 9; :', ({ leftAtLast }) => `${leftAtLast} left`],
}

async function measure(runner, name) {
  const { env, pids } = mark()
  const host = fork(import.meta.filename, [runner, CASES[name][0]], { env: { ...process.env, ...env } })
  const isKilled = name === 'A killed host'
  const sleepers = () => pids().filter((pid) => readFileSync(`/proc/${pid}/comm`, 'utf8') === 'sleep\n').length
  const [answer] = isKilled ? await until(() => sleepers() === 2).then(() => []) : await once(host, 'message')
  const left = await sleep(300).then(sleepers)
  if (isKilled) host.kill('SIGKILL')
  else host.send('exit')
  return CASES[name][1]({ ...answer, left, leftAtLast: await sleep(1000).then(sleepers) })
}

if (process.send) {
  const began = performance.now()
  const text = await RUNNERS[process.argv[2]](process.argv[3])
  process.on('message', () => process.exit()).send({ text, ms: performance.now() - began })
} else {
  const runners = Object.keys(RUNNERS)
  console.log(`| | ${runners.join(' | ')} |\n|${' --- |'.repeat(runners.length + 1)}`)
  for (const name of Object.keys(CASES)) {
    const cells = []
    for (const runner of runners) cells.push(await measure(runner, name))
    console.log(`| ${name} | ${cells.join(' | ')} |`)
  }
}
