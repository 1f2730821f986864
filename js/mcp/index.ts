/** `taskwarden/mcp`: for versions 1 and 2 of the Model Context Protocol's SDK. It imports neither. */

export { registerShellTools } from './server'
export { type ServerParameters, SupervisedStdioTransport } from './transport'
