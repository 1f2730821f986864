// With version 1 of the SDK. __test__/ecosystem has version 2, and servers from the registries.

import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { getDefaultEnvironment } from '@modelcontextprotocol/sdk/client/stdio.js'
import { SupervisedStdioTransport } from 'taskwarden/mcp'
import { expect, test } from 'vitest'
import { isAlive, node, root, startHost, supervise } from '../helpers'

async function connect(server) {
  const client = new Client({ name: 'test', version: '1.0.0' })
  const transport = new SupervisedStdioTransport(supervise(), server)
  await client.connect(transport)
  return { client, transport }
}

const example = { command: process.execPath, args: ['examples/mcp-server.mjs'], cwd: root }

test('a server gets annotations, progress and long messages through, and is gone after `close`', async () => {
  const { client, transport } = await connect(example)
  const { tools } = await client.listTools()
  expect(tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name)).toEqual([
    'shell_read',
    'shell_list',
  ])
  expect(tools[0].inputSchema.required).toEqual(['command'])

  const long = await client.callTool({
    name: 'shell_run',
    arguments: { command: `x='${'é'.repeat(50_000)}'; printf %s "$x" | wc -c` },
  })
  expect(long.content[0].text).toMatch(/^ *100000\n/)
  const message = await new Promise((resolve) => {
    const onprogress = ({ message }) => message && resolve(message)
    client
      .callTool({ name: 'shell_run', arguments: { command: 'echo working; sleep 60' } }, undefined, { onprogress })
      .catch(() => {})
  })
  expect(message).toBe('working')

  const { pid } = transport
  await client.close()
  expect(isAlive(pid)).toBe(false)
})

test('a server gets only the variables that the stock transport gives', async () => {
  const [command, ...args] = node(`console.log(JSON.stringify({ jsonrpc: '2.0', env: process.env }))`)
  const transport = new SupervisedStdioTransport(supervise(), { command, args, env: { OWN: 'yes' } })
  const [{ env }] = await Promise.all([new Promise((resolve) => (transport.onmessage = resolve)), transport.start()])
  // macOS adds the first kind, and marks a tree with the second.
  const given = Object.entries(env).filter(([name]) => !/^(__CF|TASKWARDEN_TREE_)/.test(name))
  expect(Object.fromEntries(given)).toEqual({ ...getDefaultEnvironment(), OWN: 'yes' })
})

test('a missing server rejects `connect`', async () => {
  await expect(connect({ command: 'no-such-server' })).rejects.toMatchObject({ code: 'ENOENT' })
})

test('a line that is no message is an error, and one without end closes the transport', async () => {
  const transport = new SupervisedStdioTransport(supervise(), {
    command: 'sh',
    args: ['-c', 'echo "{}"; cat /dev/zero'],
    stderr: 'ignore',
    maxBufferSize: 1000,
  })
  const errors = []
  transport.onmessage = transport.onerror = ({ message }) => errors.push(message)
  await Promise.all([new Promise((resolve) => (transport.onclose = resolve)), transport.start()])
  expect(errors).toEqual([expect.stringContaining('not a JSON-RPC message'), expect.stringContaining('maxBufferSize')])
})

test('importing taskwarden loads neither this nor an SDK', async () => {
  const loaded = await startHost(() => say(Object.keys(require.cache))).next()
  expect(loaded.filter((path) => /dist\/(mcp|backends)|node_modules/.test(path.slice(root.length)))).toEqual([])
})
