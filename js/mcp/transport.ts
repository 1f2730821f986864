/** The client's transport to a server on stdio, whose whole tree is supervised. */

import { PassThrough, type Readable } from 'node:stream'
import * as check from '../core/check'
import { dispatcherOf } from '../core/internals'
import { asError } from '../errors'
import type { Child, ProgramOptions, Supervisor } from '../index'

/** The variables that the SDK's own transport passes on. */
const INHERITED =
  process.platform === 'win32'
    ? 'APPDATA,COMSPEC,HOMEDRIVE,HOMEPATH,LOCALAPPDATA,PATH,PATHEXT,PROCESSOR_ARCHITECTURE,PROGRAMDATA,PROGRAMFILES,PROGRAMFILES(X86),PROGRAMW6432,SYSTEMDRIVE,SYSTEMROOT,TEMP,USERNAME,USERPROFILE,WINDIR'
    : 'HOME,LOGNAME,PATH,SHELL,TERM,USER'
const MAX_MESSAGE_BYTES = 10 << 20
const NEWLINE = 0x0a
const SUPERVISOR = Symbol('supervisor')

/** The parameters of the SDK's `StdioClientTransport`, and the options of a supervised program. */
export interface ServerParameters extends Omit<ProgramOptions, 'env' | 'cwd'> {
  command: string
  args?: string[]
  /** Added to a few harmless variables of the host's, such as PATH and HOME. */
  env?: Record<string, string>
  cwd?: string
  /** Default `inherit`. `log` makes it the task's output. */
  stderr?: 'inherit' | 'pipe' | 'overlapped' | 'ignore' | 'log'
  /** The longest message. Default 10 MiB. */
  maxBufferSize?: number
}

type Carried = ServerParameters & { [SUPERVISOR]: Supervisor }

export class SupervisedStdioTransport {
  onclose?: () => void
  onerror?: (error: Error) => void
  // A method's parameter is compared loosely, so this fits the message type of either version.
  onmessage?(message: { jsonrpc: '2.0' }): void

  /** @internal The SDK's version 2 probes a server with a second transport, which it makes from these alone. */
  readonly _serverParams: Carried
  readonly #stderr: PassThrough | null
  #child?: Child
  #closed: Promise<unknown> = Promise.resolve()
  #unfinished: Buffer[] = []
  #unfinishedBytes = 0

  constructor(supervisor: Supervisor, server: ServerParameters) {
    const isProbe = SUPERVISOR in Object(supervisor)
    if (!isProbe) dispatcherOf(supervisor)
    this._serverParams = isProbe
      ? { ...(supervisor as unknown as Carried), taskId: undefined }
      : { ...(check.anyObject(server, 'server') as unknown as ServerParameters), [SUPERVISOR]: supervisor }
    const { stderr } = this._serverParams
    this.#stderr = stderr === 'pipe' || stderr === 'overlapped' ? new PassThrough() : null
  }

  get taskId(): string | undefined {
    return this.#child?.taskId
  }

  get pid(): number | null {
    return this.#isRunning() ? (this.#child?.pid ?? null) : null
  }

  /** With `stderr: 'pipe'`. It exists before `start`, so that nothing is missed. */
  get stderr(): Readable | null {
    return this.#stderr
  }

  async start(): Promise<void> {
    if (this.#isRunning()) throw new Error('The transport has been started already. A client starts it in connect().')
    const {
      [SUPERVISOR]: supervisor,
      command,
      args,
      env,
      stderr = 'inherit',
      maxBufferSize = MAX_MESSAGE_BYTES,
      ...options
    } = this._serverParams
    const stdio = ['pipe', 'pipe', stderr === 'overlapped' ? 'pipe' : stderr] as const
    const child = supervisor.spawnChild(command, args, { ...options, env: { ...inherited(), ...env }, stdio })
    this.#child = child
    const report = (error: Error): void => this.onerror?.(error)
    child.on('error', report).stdin.on('error', report)
    child.stdout.on('error', report).on('data', (chunk: Buffer) => this.#receive(chunk, maxBufferSize))
    if (this.#stderr) child.stderr?.pipe(this.#stderr)
    this.#closed = new Promise((resolve) => child.once('close', resolve))
    child.once('close', () => this.onclose?.())
    await new Promise<void>((resolve, reject) => child.once('spawn', resolve).once('error', reject))
  }

  send(message: object): Promise<void> {
    return new Promise((resolve, reject) => {
      const stdin = this.#child?.stdin
      if (!stdin?.writable) throw new Error('Not connected')
      stdin.write(`${JSON.stringify(message)}\n`, (error) => (error ? reject(error) : resolve()))
    })
  }

  /** Ends the server's input, and then stops its tree. Resolves when that is gone. */
  async close(): Promise<void> {
    const child = this.#child
    if (child === undefined) return
    if (this.#isRunning()) await this._serverParams[SUPERVISOR].stop(child.taskId, 'The MCP client closed')
    // Neither an unread stderr nor a process that could not be stopped may hold the close up.
    child.stdout?.destroy()
    child.stderr?.destroy()
    this.#stderr?.end()
    await this.#closed
  }

  /** @internal Ends a probe. */
  async _dispose(): Promise<void> {
    this.#child?.kill()
    await this.close()
  }

  #isRunning(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null
  }

  #receive(chunk: Buffer, maxBytes: number): void {
    let start = 0
    for (
      let end = chunk.indexOf(NEWLINE);
      end >= 0 && this.#unfinishedBytes + end - start <= maxBytes;
      end = chunk.indexOf(NEWLINE, start)
    ) {
      const line =
        this.#unfinishedBytes === 0
          ? chunk.toString('utf8', start, end)
          : Buffer.concat([...this.#unfinished, chunk.subarray(start, end)]).toString()
      ;[start, this.#unfinished, this.#unfinishedBytes] = [end + 1, [], 0]
      try {
        if (line.trim() !== '') this.onmessage?.(messageIn(line))
      } catch (error) {
        this.onerror?.(asError(error))
      }
    }
    if (start < chunk.length) this.#unfinished.push(chunk.subarray(start))
    this.#unfinishedBytes += chunk.length - start
    if (this.#unfinishedBytes <= maxBytes) return
    ;[this.#unfinished, this.#unfinishedBytes] = [[], 0]
    this.#child?.stdout?.destroy()
    this.onerror?.(new Error(`The server sent a message of more than maxBufferSize, ${maxBytes} bytes`))
    this.close().catch((error: unknown) => this.onerror?.(asError(error)))
  }
}

function messageIn(line: string): { jsonrpc: '2.0' } {
  const message: unknown = JSON.parse(line)
  if (Object(message).jsonrpc !== '2.0') throw new Error('The server wrote a line that is not a JSON-RPC message')
  return message as { jsonrpc: '2.0' }
}

function inherited(): Record<string, string | undefined> {
  // A value that begins so is a function, which an old bash would run.
  const names = INHERITED.split(',').filter((name) => process.env[name]?.startsWith('()') === false)
  return Object.fromEntries(names.map((name) => [name, process.env[name]]))
}
