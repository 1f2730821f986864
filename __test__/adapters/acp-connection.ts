import { agent, client, methods, ndJsonStream } from '@agentclientprotocol/sdk'
import { createTerminalHandlers } from 'taskwarden/acp'
import { onTestFinished } from 'vitest'
import { supervise } from '../helpers'

const { terminal } = methods.client

/** An agent's end of a connection, as lines of JSON, to a client that uses the adapter. */
export function connect(supervisor = supervise(), optionsFor?) {
  const handlers = createTerminalHandlers(supervisor, optionsFor)
  const [up, down] = [new TransformStream(), new TransformStream()]
  const editor = client({ name: 'editor' })
    .onRequest(terminal.create, ({ params }) => handlers.createTerminal(params))
    .onRequest(terminal.output, ({ params }) => handlers.terminalOutput(params))
    .onRequest(terminal.waitForExit, ({ params, signal }) => handlers.waitForTerminalExit(params, signal))
    .onRequest(terminal.kill, ({ params }) => handlers.killTerminal(params))
    .onRequest(terminal.release, ({ params }) => handlers.releaseTerminal(params))
    .connect(ndJsonStream(up.writable, down.readable))
  const connection = agent({ name: 'agent' }).connect(ndJsonStream(down.writable, up.readable))
  onTestFinished(() => [connection, editor].forEach((end) => end.close()))

  const create = (request) => connection.client.createTerminal({ sessionId: 'session', ...request })
  return {
    supervisor,
    create,
    request: (name, params, options?) => connection.client.request(terminal[name], params, options),
    /** The output once the command has ended. */
    async run(request) {
      const started = await create(request)
      await started.waitForExit()
      return started.currentOutput()
    },
  }
}
