// How long it takes to hear an answer, how long secrets stall the host, and the size of what is shipped.

import { spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { Supervisor } from '../../dist/index.js'
import { createShellTools } from '../../dist/tools/index.js'
import { expectEqual, figure, inFreshHost, median, printTable, root, timed } from '../harness.mjs'

async function typical(count, work) {
  const samples = []
  for (let round = 0; round < count; round++) samples.push((await timed(() => work(round))).ms)
  return median(samples)
}

export async function replTurn() {
  const [run, , write] = await createShellTools(new Supervisor())
  const [id] = /bash-\w+/.exec((await run.execute({ command: 'python3 -q', interactive: true })).text)
  const ours = await typical(21, async (n) => {
    const { text } = await write.execute({ id, text: `${n} + 1000\n` })
    expectEqual(text.includes(`\n${n + 1000}\n`) && text.includes('waiting for input'), true)
  })
  const alone = spawn('python3', ['-qui'])
  return [ours, await typical(21, (n) => (alone.stdin.write(`${n}\n`), once(alone.stdout, 'data')))]
}

export async function roundTrip(format) {
  const supervisor = new Supervisor()
  const { taskId } = await supervisor.spawn(['cat'], { stdin: 'pipe' })
  const [chunks, alone] = [supervisor.follow(taskId, { format })[Symbol.asyncIterator](), spawn('cat')]
  return [
    await typical(
      301,
      async () => (supervisor.write(taskId, 'ping\n'), expectEqual((await chunks.next()).value.text, 'ping\n')),
    ),
    await typical(301, () => (alone.stdin.write('ping\n'), once(alone.stdout, 'data'))),
  ]
}

export async function secretsStall(count) {
  const redact = Array.from({ length: count }, (_, n) => createHash('sha256').update(`${n}`).digest('hex'))
  await new Supervisor().run(['true'])
  const { busyMs } = await timed(() => new Supervisor({ redact }).run(['echo', 'hi']))
  return busyMs
}

export default async function report() {
  const row = async (title, measure, ...values) => [
    title,
    ...(await inFreshHost(import.meta.url, measure, ...values)).map((ms) => figure(ms, 'ms')),
  ]
  printTable(
    'Turns',
    ['', 'taskwarden', 'The program alone, on pipes'],
    [
      await row("A turn of Python's REPL, through the tools", replTurn),
      await row('A round trip through `write` and `follow`, as `raw`', roundTrip, 'raw'),
      await row('The same as `plain`, which waits for a redraw', roundTrip, 'plain'),
    ],
  )
  const stall = async (count) => figure(await inFreshHost(import.meta.url, secretsStall, count), 'ms')
  console.log(
    `\nA first command takes the JavaScript thread ${await stall(20)} with 20 secrets, and ${await stall(1024)} with the most that are allowed.`,
  )
  const bytes = readdirSync(join(root, 'native')).reduce(
    (sum, name) => sum + statSync(join(root, 'native', name)).size,
    0,
  )
  console.log(`The three binaries have ${figure(bytes / 1e6, 'MB')}.`)
}
