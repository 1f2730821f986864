// Packs the extension for one target: `npm run package -- [TARGET]`.

import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { createVSIX } from '@vscode/vsce'
import { build } from 'esbuild'
import { Supervisor } from 'taskwarden'
import { createShellTools } from 'taskwarden/tools'

const target = process.argv[2] ?? `${process.platform}-${process.arch}`

// VS Code shows a model only the tools that the manifest declares.
const manifest = JSON.parse(readFileSync('package.json', 'utf8'))
const tools = await createShellTools(new Supervisor())
manifest.contributes.languageModelTools = tools.map(({ name, description, inputSchema }) => ({
  name: `taskwarden_${name}`,
  displayName: name,
  toolReferenceName: name,
  canBeReferencedInPrompt: true,
  modelDescription: description,
  inputSchema,
}))
writeFileSync('package.json', `${JSON.stringify(manifest, null, 2)}\n`)

await build({
  entryPoints: ['src/extension.ts', 'src/language-server.ts'],
  outdir: 'dist',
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
