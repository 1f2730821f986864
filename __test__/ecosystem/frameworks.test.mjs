// The examples of docs/backends.md, in the real SDKs. A script stands in for the model.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { query } from '@anthropic-ai/claude-agent-sdk'
import Anthropic from '@anthropic-ai/sdk'
import { createBashTool } from '@mariozechner/pi-coding-agent'
import { generateText, jsonSchema } from 'ai'
import { MockLanguageModelV4 } from 'ai/test'
import { example, mark, supervise, until } from './support.mjs'

const load = (t, name, around) =>
  example('backends.md', name, { ...around, given: { supervisor: supervise(t), model: 'none' } })

test('OpenAI Agents SDK', async (t) => {
  const { agent } = await load(t, 'openai', { before: 'declare const model: string', after: 'export { agent }' })
  assert.equal((await agent.tools[0].shell.run({ commands: ['echo a'] })).output[0].stdout, 'a\n')
})

test("Anthropic's tool runner", async (t) => {
  const before = `import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool'`
  const { tool } = await load(t, 'anthropic', { before, after: 'export { tool }' })
  const inputs = [{ command: 'A=b' }, { command: 'echo $A; exit 3' }, {}, { restart: true }, { command: 'echo "[$A]"' }]
  const results = []
  async function fetch(_url, { body }) {
    const [told] = JSON.parse(body).messages.at(-1).content
    if (told.type === 'tool_result') results.push(told)
    const input = inputs.shift()
    const content = [
      input ? { type: 'tool_use', id: `call${inputs.length}`, name: 'bash', input } : { type: 'text', text: 'Done.' },
    ]
    return Response.json({
      id: 'a',
      type: 'message',
      role: 'assistant',
      content,
      stop_reason: input ? 'tool_use' : 'end_turn',
      usage: {},
    })
  }
  const client = new Anthropic({ apiKey: 'none', baseURL: 'http://127.0.0.1:9', fetch })
  await client.beta.messages.toolRunner({
    model: 'none',
    max_tokens: 10,
    tools: [tool],
    messages: [{ role: 'user', content: 'Go.' }],
  })
  assert.deepEqual(
    results.map(({ is_error }) => is_error === true),
    [false, false, true, false, false],
  )
  assert.deepEqual([results[1].content, results[4].content], ['b\n[exit code 3]', '[]\n'])
})

test('AI SDK 7', async (t) => {
  const { typed } = await load(t, 'sandbox', {
    after: `export const typed: import('ai').Experimental_SandboxSession = sandbox`,
  })
  const content = [{ type: 'tool-call', toolCallId: 'a', toolName: 'bash', input: '{"command":"echo a; exit 2"}' }]
  const model = new MockLanguageModelV4({
    doGenerate: {
      content,
      finishReason: { unified: 'tool-calls' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    },
  })
  const bash = {
    inputSchema: jsonSchema({ type: 'object' }),
    execute: (input, options) => options.experimental_sandbox.run(input),
  }
  const { toolResults } = await generateText({ model, prompt: 'Go.', tools: { bash }, experimental_sandbox: typed })
  assert.deepEqual(toolResults[0].output, { exitCode: 2, stdout: 'a\n', stderr: '' })
})

test('Claude Agent SDK', async (t) => {
  const before = `import type { Options, SpawnOptions } from '@anthropic-ai/claude-agent-sdk'`
  const { options } = await load(t, 'claude', {
    before,
    after: 'export const options: Options = { spawnClaudeCodeProcess }',
  })
  const { env, pids } = mark()
  const pathToClaudeCodeExecutable = `${import.meta.dirname}/scripted-claude.mjs`
  const results = []
  for await (const { result } of query({
    prompt: 'Go.',
    options: { ...options, pathToClaudeCodeExecutable, env: { PATH: process.env.PATH, ...env } },
  })) {
    results.push(result)
  }
  assert.deepEqual(results, ['Heard Go.'])
  await until(() => pids().length === 0)
})

test('pi', async (t) => {
  const before = `import type { BashOperations } from '@mariozechner/pi-coding-agent'`
  const { operations } = await load(t, 'pi', { before, after: 'export { operations }' })
  const run = (input) => createBashTool(import.meta.dirname, { operations }).execute('a', input)
  assert.equal((await run({ command: 'sleep 60 & echo a' })).content[0].text, 'a\n')
  await assert.rejects(run({ command: 'echo so far; sleep 60', timeout: 1 }), /so far.*timed out after 1 seconds/s)
  await assert.rejects(run({ command: 'kill -9 $$' }), /exited with code 1/)
})
