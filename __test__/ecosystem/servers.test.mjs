import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { describe, test } from 'node:test'
import { Client, InMemoryTransport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { McpServer } from '@modelcontextprotocol/server'
import { registerShellTools, SupervisedStdioTransport } from 'taskwarden/mcp'
import { createShellTools } from 'taskwarden/tools'
import { findSymbols, SERVERS } from './servers.mjs'
import { example, mark, supervise, until } from './support.mjs'

for (const [name, connect] of Object.entries(SERVERS)) {
  describe(`${name} leaves nothing after`, () => {
    const ENDINGS = {
      'a close': ({ close }) => close(),
      'a hang'({ close }, pids) {
        for (const pid of pids) process.kill(pid, 'SIGSTOP')
        return close()
      },
      'a crash'({ closed }, _, [task]) {
        process.kill(task.pid, 'SIGKILL')
        return closed
      },
    }
    for (const [ending, end] of Object.entries(ENDINGS)) {
      test(ending, async (t) => {
        const [supervisor, { env, pids }] = [supervise(t), mark()]
        const connection = await connect(supervisor, env)
        assert.notDeepEqual(pids(), [])
        await end(connection, pids(), supervisor.list())
        assert.deepEqual(pids(), [])
      })
    }

    test('a killed host', async (t) => {
      const { env, pids } = mark()
      const script = `
        import { Supervisor } from 'taskwarden'
        import { SERVERS } from './servers.mjs'
        await SERVERS[process.argv[1]](new Supervisor({ killGracePeriodMs: 300 }), JSON.parse(process.argv[2]))
        console.log('connected')`
      const host = spawn(process.execPath, ['--input-type=module', '-e', script, name, JSON.stringify(env)], {
        stdio: ['ignore', 'pipe', 'inherit'],
        timeout: 60_000,
      })
      t.after(() => host.kill())
      await once(host.stdout, 'data')
      // Otherwise they would exit by themselves, at the end of their input.
      assert.ok(pids().filter((pid) => process.kill(pid, 'SIGSTOP')).length > 0)
      host.kill('SIGKILL')
      await until(() => pids().length === 0)
    })
  })
}

const PROGRAM = 'declare const command: string, args: string[]'
const info = { name: 'test', version: '1.0.0' }

for (const path of ['@modelcontextprotocol/client', '@modelcontextprotocol/sdk/client/index.js']) {
  test(`the example's transport fits ${path}`, async (t) => {
    const [supervisor, { Client }] = [supervise(t), await import(path)]
    const client = new Client(info, { versionNegotiation: { mode: 'auto' } })
    const before = `${PROGRAM}, client: import('${path}').Client`
    await example('programs.md', 'transport', {
      before,
      given: { supervisor, client, command: 'mcp-server-time', args: [] },
    })
    assert.equal((await client.listTools()).tools.length, 2)
    await client.close()
    assert.deepEqual(supervisor.list(), [])
  })
}

test('version 2 reaches a server that exits at an unknown request', async (t) => {
  const server = `require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params } = JSON.parse(line)
    if (id === undefined) return
    if (method !== 'initialize') process.exit(1)
    const result = { protocolVersion: params.protocolVersion, capabilities: {}, serverInfo: { name: 'strict', version: '1' } }
    console.log(JSON.stringify({ jsonrpc: '2.0', id, result }))
  })`
  const client = new Client(info, { versionNegotiation: { mode: 'auto' } })
  await client.connect(new SupervisedStdioTransport(supervise(t), { command: process.execPath, args: ['-e', server] }))
  assert.equal(client.getServerVersion().name, 'strict')
})

test("the example's server options fit vscode-languageclient", async (t) => {
  const before = `import { once } from 'node:events'\n${PROGRAM}`
  const after = `export const options = serverOptions satisfies import('vscode-languageclient/node').ServerOptions`
  const given = { supervisor: supervise(t), command: 'npx', args: ['vscode-json-languageserver', '--stdio'] }
  const { reader, writer } = await (await example('programs.md', 'languageclient', { before, after, given })).options()
  await findSymbols(reader, writer)
})

test('the stock transport, through `taskwarden run`, leaves nothing of a server that hangs', async () => {
  const [client, { env, pids }] = [new Client(info), mark()]
  const args = ['../../dist/cli.js', 'run', '--grace', '300ms', '--', 'npx', 'mcp-server-everything']
  const transport = new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' })
  await client.connect(transport)
  assert.ok((await client.listTools()).tools.length > 0)
  process.kill(Math.max(...pids()), 'SIGSTOP')
  await client.close()
  await until(() => pids().length === 0)
})

test('registerShellTools serves version 2, and obeys a cancellation', async (t) => {
  const [supervisor, server, client] = [supervise(t), new McpServer(info), new Client(info)]
  registerShellTools(server, await createShellTools(supervisor))
  const ends = InMemoryTransport.createLinkedPair()
  await Promise.all([server.connect(ends[0]), client.connect(ends[1])])
  assert.deepEqual((await client.listTools()).tools[0].inputSchema.required, ['command'])
  const controller = new AbortController()
  const onprogress = ({ message }) => message === 'working' && controller.abort()
  const call = { name: 'shell_run', arguments: { command: 'echo working; sleep 60' } }
  await assert.rejects(client.callTool(call, { signal: controller.signal, onprogress }), /abort/i)
  await until(() => supervisor.list().length === 0)
})
