/** A small language server, which says in a hover which line that is. */

import { createConnection } from 'vscode-languageserver/node'

const connection = createConnection()
connection.onInitialize(() => ({ capabilities: { hoverProvider: true } }))
connection.onInitialized(() => void process.stderr.write(`Initialized as pid ${process.pid}\n`))
connection.onHover(({ position }) => ({ contents: `Line ${position.line + 1}` }))
connection.listen()
