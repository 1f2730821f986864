// Runs the packed example in desktop VS Code, whose host is Electron. It downloads the editor.

import { fileURLToPath } from 'node:url'
import { runTests } from '@vscode/test-electron'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))
await runTests({
  extensionDevelopmentPath: here('../../examples/vscode-extension'),
  extensionTestsPath: here('in-desktop.cjs'),
  launchArgs: ['--disable-extensions'],
})
