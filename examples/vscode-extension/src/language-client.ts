import { once } from 'node:events'
import type { Supervisor } from 'taskwarden'
import { LanguageClient, type StreamInfo } from 'vscode-languageclient/node'

/** The server is a task, so it goes with the extension host even when it hangs. */
export function createLanguageClient(supervisor: Supervisor, script: string): LanguageClient {
  async function start(): Promise<StreamInfo> {
    const child = supervisor.spawnChild(process.execPath, [script, '--stdio'], {
      description: 'Language server',
      env: { ...process.env, ELECTRON_RUN_AS_NODE: '1' },
      stdio: ['pipe', 'pipe', 'log'],
    })
    await once(child, 'spawn')
    return { reader: child.stdout, writer: child.stdin }
  }
  return new LanguageClient('Taskwarden Example', start, { documentSelector: ['plaintext'] })
}
