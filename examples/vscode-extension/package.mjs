// Packs the extension for one target: `npm run package -- [TARGET]`.

import { execFileSync } from 'node:child_process'
import { createVSIX } from '@vscode/vsce'
import { build } from 'esbuild'

const target = process.argv[2] ?? `${process.platform}-${process.arch}`

await build({
  entryPoints: ['src/extension.ts'],
  outfile: 'dist/extension.js',
  bundle: true,
  platform: 'node',
  target: 'node20',
  // No bundler can carry the addon and the keeper, so the package stays outside.
  external: ['vscode', 'taskwarden'],
})

// This is `npx taskwarden copy`, without the shell that npx needs on Windows.
const npx = [process.env.npm_execpath, 'exec', '--']
execFileSync(process.execPath, [...npx, 'taskwarden', 'copy', 'dist', '--target', target], { stdio: 'inherit' })

await createVSIX({ target, dependencies: false, allowMissingRepository: true, skipLicense: true })
