// A Model Context Protocol server on stdio that gives a model the user's shell.
//
//   npm install taskwarden @modelcontextprotocol/sdk
//   node mcp-server.mjs [FOLDER]
//
// It runs whatever the model sends, as the user, so let the client ask for approval.

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { Supervisor } from 'taskwarden'
import { registerShellTools } from 'taskwarden/mcp'
import { createShellTools } from 'taskwarden/tools'

const supervisor = new Supervisor()
// Standard output belongs to the protocol.
supervisor.on('warning', (error) => console.error(error.message))
const tools = await createShellTools(supervisor, { cwd: process.argv[2], profile: true })

const server = new McpServer({ name: 'taskwarden-shell', version: '1.0.0' })
registerShellTools(server, tools)

// A running command would keep this process alive after the client has gone.
process.stdin.on('end', () => void supervisor.close())
await server.connect(new StdioServerTransport())
