// `spawnChild` beside `child_process`, and the MCP transport beside the stock one.

import { spawn } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  expectEqual,
  figure,
  hostArguments,
  inFreshHost,
  inTempDir,
  inTurn,
  MiB,
  median,
  printTable,
  proc,
  root,
  timed,
} from '../harness.mjs'
import { sleepersIn } from '../sleepers.mjs'

const PEERS = ['taskwarden', 'child_process']
const SERVERS = 100

async function supervisor() {
  return new (await import('../../dist/index.js')).Supervisor({ killGracePeriodMs: 300 })
}

async function load(name) {
  if (name === 'child_process') return spawn
  const own = await supervisor()
  return (...values) => own.spawnChild(...values)
}

async function transports(name) {
  if (name === 'child_process') {
    const { StdioClientTransport } = await import('@modelcontextprotocol/sdk/client/stdio.js')
    return (server) => new StdioClientTransport(server)
  }
  const [{ SupervisedStdioTransport }, own] = [await import('../../dist/mcp/index.js'), await supervisor()]
  return (server) => new SupervisedStdioTransport(own, server)
}

async function each(count, work) {
  const { ms } = await timed(async () => {
    for (let round = 0; round < count; round++) await work()
  })
  return ms / count
}

function* blocks(block, bytes) {
  for (let sent = 0; sent < bytes; sent += block.length) yield block
}

export async function streams(name) {
  const start = await load(name)
  const cat = start('cat', [])
  const tripMs = await each(10_000, () => (cat.stdin.write('ping\n'), once(cat.stdout, 'data')))
  cat.stdin.end()
  const reading = await timed(() => once(start('head', ['-c', `${512 * MiB}`, '/dev/zero']).stdout.resume(), 'end'))
  const writing = await timed(() => pipeline(blocks(Buffer.alloc(MiB), 512 * MiB), start('wc', ['-c']).stdin))
  return { tripMs, readMs: reading.ms, writeMs: writing.ms }
}

export async function calls(name) {
  const { Client } = await import('@modelcontextprotocol/sdk/client/index.js')
  const client = new Client({ name: 'benchmark', version: '1.0.0' })
  await client.connect(
    (await transports(name))({ command: process.execPath, args: [join(root, 'examples/mcp-server.mjs')] }),
  )
  const ms = await each(2000, () => client.callTool({ name: 'shell_list', arguments: {} }))
  await client.close()
  return { ms }
}

export async function firstByte(name, heldBytes) {
  const [start, samples] = [await load(name), []]
  globalThis.held = Buffer.alloc(heldBytes, 1)
  for (let round = 0; round < 60; round++) {
    await sleep(10)
    samples.push((await timed(() => once(start('/bin/echo', ['hi']).stdout, 'data'))).ms)
  }
  return { ms: median(samples) }
}

export async function tenGiB() {
  const [cat, block] = [(await load('taskwarden'))('cat', []), randomBytes(MiB)]
  const [sent, received, sizes] = [createHash('sha1'), createHash('sha1'), []]
  const writing = pipeline(blocks(block, 10_240 * MiB), cat.stdin)
  let bytes = 0
  for await (const chunk of cat.stdout) {
    received.update(chunk)
    if ((bytes += chunk.length) < (sizes.length + 1) * 1024 * MiB) continue
    // A slow reader, for a moment after each GiB.
    await sleep(200)
    sizes.push(process.memoryUsage.rss() / MiB)
  }
  await writing
  for (const part of blocks(block, 10_240 * MiB)) sent.update(part)
  expectEqual(received.digest('hex'), sent.digest('hex'))
  return sizes
}

/** Each stands for a server that ignores the end of its input, behind a wrapper that passes no signal on. */
export async function abandon(name, dir, ending) {
  const [create, { bash, started }] = [await transports(name), sleepersIn(dir)]
  const [command, ...args] = bash('"$@"; exit')
  const all = Array.from({ length: SERVERS }, () => create({ command, args, stderr: 'ignore' }))
  await Promise.all(all.map((transport) => transport.start()))
  await started(SERVERS)
  if (ending === 'kill') process.kill(process.pid, 'SIGKILL')
  await Promise.all(all.map((transport) => transport.close()))
}

const survivors = (name, ending) =>
  inTempDir(async (dir) => {
    await once(
      spawn(process.execPath, hostArguments(import.meta.url, 'abandon', [name, dir, ending]), { stdio: 'ignore' }),
      'exit',
    )
    await sleep(1500)
    await sleepersIn(dir).started(SERVERS)
    return String(
      sleepersIn(dir)
        .alive()
        .filter((pid) => process.kill(pid, 'SIGKILL')).length,
    )
  })

async function underRun(name) {
  const prefix = name === 'taskwarden' ? [process.execPath, join(root, 'dist/cli.js'), 'run', '--'] : []
  const [program, ...args] = [...prefix, 'sh', '-c', 'echo up; exec cat']
  let child
  const { ms } = await timed(() => once((child = spawn(program, args)).stdout, 'data'))
  const tree = (pid) => [pid, ...proc.children(pid).flatMap(tree)]
  const pss = (pid) => Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]) / 1024
  const size = tree(child.pid).reduce((sum, pid) => sum + pss(pid), 0)
  child.stdin.end()
  await once(child, 'close')
  return { ms, size }
}

export default async function report() {
  const compare = (measure, ...values) =>
    inTurn(5, PEERS, (name) => inFreshHost(import.meta.url, measure, name, ...values))
  const row = (title, results, key = 'ms') => [
    title,
    ...PEERS.map((name) => figure(results[name][key], 'ms')),
    figure(results.child_process[key] / results.taskwarden[key], '×'),
  ]
  const left = async (title, ending) => [
    `Of ${SERVERS} servers behind a wrapper, left after ${title}`,
    await survivors(PEERS[0], ending),
    await survivors(PEERS[1], ending),
    '',
  ]
  const streamed = await compare(streams)
  printTable(
    'Pipes',
    ['', ...PEERS, 'Against child_process'],
    [
      await left('a close', 'close'),
      await left('a killed host', 'kill'),
      row('A round trip of a small message', streamed, 'tripMs'),
      row('Reading 512 MiB', streamed, 'readMs'),
      row('Writing 512 MiB', streamed, 'writeMs'),
      row('An MCP call', await compare(calls)),
      row('The first byte', await compare(firstByte, 0)),
      row('The first byte, in a host of 500 MB', await compare(firstByte, 500e6)),
    ],
  )
  const sizes = await inFreshHost(import.meta.url, tenGiB)
  console.log(
    `\n10 GiB through \`cat\` keep their hash, and the host has ${figure(sizes[0], 'MiB')} after the first GiB and ${figure(sizes.at(-1), 'MiB')} after the last.`,
  )
  const { taskwarden: wrapped, child_process: bare } = await inTurn(9, PEERS, underRun)
  console.log(
    `\`taskwarden run\` adds ${figure(wrapped.ms - bare.ms, 'ms')} to a server's start, and ${figure(wrapped.size - bare.size, 'MiB')} (PSS).`,
  )
}
