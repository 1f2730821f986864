/** Serves the shell tools on an `McpServer`. */

import * as check from '../core/check'
import type { Tool } from '../tools/index'

const PROGRESS_INTERVAL_MS = 1000
const PROGRESS_CHARACTERS = 200

type Notify = (notification: object) => Promise<void>

/** What a handler is given. Version 2 has it under `mcpReq`. */
interface Call {
  signal: AbortSignal
  _meta?: { progressToken?: string | number }
  notify?: Notify
  sendNotification?: Notify
}

interface Registry {
  registerTool(
    name: string,
    config: object,
    handler: (input: unknown, call: Call & { mcpReq?: Call }) => Promise<object>,
  ): unknown
}

/** Adds the tools to the server's own, with annotations, progress and cancellation. */
export function registerShellTools(
  server: { registerTool: (...values: never[]) => unknown },
  tools: readonly Tool[],
): void {
  const registry = check.like('an McpServer', 'registerTool')(server, 'server') as Registry
  for (const { name, description, inputSchema, execute } of tools) {
    const isReadOnly = name === 'shell_read' || name === 'shell_list'
    const annotations = {
      readOnlyHint: isReadOnly,
      destructiveHint: !isReadOnly,
      openWorldHint: !isReadOnly && name !== 'shell_stop',
    }
    // Only version 1 has this method.
    const schema = 'tool' in server ? asZod(inputSchema) : asStandardSchema(inputSchema)
    registry.registerTool(name, { description, inputSchema: schema, annotations }, async (input, context) => {
      const call = context.mcpReq ?? context
      const progress = reportProgress(call)
      try {
        const { text, isError } = await execute(input, { signal: call.signal, onOutput: progress?.note })
        return { content: [{ type: 'text', text }], isError }
      } finally {
        clearInterval(progress?.timer)
      }
    })
  }
}

/** Sends the last line of output each second, if the client has asked for progress. */
function reportProgress(call: Call): { timer: NodeJS.Timeout; note(text: string): void } | undefined {
  const progressToken = call._meta?.progressToken
  if (progressToken === undefined) return undefined
  let [progress, message] = [0, '']
  const timer = setInterval(() => {
    const notification = { method: 'notifications/progress', params: { progressToken, progress: ++progress, message } }
    // A client that has gone cancels the call.
    ;(call.notify ?? call.sendNotification)?.(notification).catch(() => {})
  }, PROGRESS_INTERVAL_MS)
  const note = (text: string): void => {
    message = text.trimEnd().slice(-PROGRESS_CHARACTERS).split('\n').at(-1) || message
  }
  return { timer, note }
}

// Both of these list the tool's schema and let any input through, because the tool's own check is kinder.

function asStandardSchema(schema: object): object {
  const jsonSchema = { input: () => schema, output: () => schema }
  return { '~standard': { version: 1, vendor: 'taskwarden', validate: (value: unknown) => ({ value }), jsonSchema } }
}

/** Version 1 takes only zod's schemas, and has zod as a peer. */
function asZod(schema: object): object {
  const zod = require('zod/v4') as { looseObject(shape: object): { _zod: { toJSONSchema?: () => object } } }
  const loose = zod.looseObject({})
  loose._zod.toJSONSchema = () => structuredClone(schema)
  return loose
}
