/** `taskwarden/backends`: the shell interfaces of agent frameworks. It imports none of them. */

export { type AnthropicBash, createAnthropicBash } from './anthropic'
export { createOpenAIShell, type OpenAIShell } from './openai'
export type { BackendOptions } from './runner'
export { createSandboxSession, type SandboxSession } from './sandbox'
