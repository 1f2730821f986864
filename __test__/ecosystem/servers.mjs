// Real servers, each with a real client. `connect` finishes an exchange, and gives the way to close.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { Client as Client2 } from '@modelcontextprotocol/client'
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js'
import { SupervisedStdioTransport } from 'taskwarden/mcp'
import { createMessageConnection } from 'vscode-jsonrpc/node'

const cwd = import.meta.dirname

const mcp =
  (Client, [command, ...args], call, answer) =>
  async (supervisor, env) => {
    const client = new Client({ name: 'test', version: '1.0.0' })
    await client.connect(new SupervisedStdioTransport(supervisor, { command, args, cwd, env, stderr: 'log' }))
    assert.match((await client.callTool(call)).content[0].text, answer)
    return { close: () => client.close(), closed: new Promise((resolve) => (client.onclose = resolve)) }
  }

export async function findSymbols(reader, writer) {
  const connection = createMessageConnection(reader, writer)
  connection.listen()
  await connection.sendRequest('initialize', { processId: null, rootUri: null, capabilities: {} })
  const textDocument = { uri: 'file:///a.json', languageId: 'json', version: 1, text: '{ "clé": 1 }' }
  await connection.sendNotification('textDocument/didOpen', { textDocument })
  const symbols = await connection.sendRequest('textDocument/documentSymbol', { textDocument })
  assert.deepEqual(
    symbols.map(({ name }) => name),
    ['clé'],
  )
}

const echo = { name: 'echo', arguments: { message: 'é' } }
export const SERVERS = {
  'everything, by npx, in version 1': mcp(Client1, ['npx', 'mcp-server-everything'], echo, /Echo: é/),
  'filesystem, by npx, in version 2': mcp(
    Client2,
    ['npx', 'mcp-server-filesystem', cwd],
    { name: 'list_directory', arguments: { path: cwd } },
    /servers\.mjs/,
  ),
  'time, in Python, in version 2': mcp(
    Client2,
    ['mcp-server-time'],
    { name: 'get_current_time', arguments: { timezone: 'UTC' } },
    /datetime/,
  ),
  async 'a language server, by npx'(supervisor, env) {
    const child = supervisor.spawnChild('npx', ['vscode-json-languageserver', '--stdio'], {
      cwd,
      env: { ...process.env, ...env },
    })
    await findSymbols(child.stdout, child.stdin)
    return { close: () => supervisor.stop(child.taskId), closed: once(child, 'close') }
  },
}
