// Installs and builds whatever is missing or out of date: `build.mjs [--release]`.

import { execFileSync, execSync } from 'node:child_process'
import { copyFileSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const require = createRequire(import.meta.url)

const modified = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0)
const newestIn = (folder) =>
  Math.max(...readdirSync(folder, { recursive: true }).map((name) => modified(join(folder, name))))

function install() {
  const isCurrent = modified('node_modules/.package-lock.json') >= modified('package-lock.json')
  if (!isCurrent) execSync('npm ci --include=dev --ignore-scripts', { stdio: 'inherit' })
}

function buildNative() {
  const profile = process.argv.includes('--release') ? ['--release'] : []
  const messages = execFileSync('cargo', ['build', ...profile, '--message-format=json-render-diagnostics'], {
    stdio: ['ignore', 'pipe', 'inherit'],
    encoding: 'utf8',
    maxBuffer: Infinity,
  })
  mkdirSync('native', { recursive: true })
  for (const { target, filenames, executable } of messages
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))) {
    if (target?.name === 'taskwarden')
      place(
        filenames.find((file) => /\.(so|dylib|dll)$/.test(file)),
        'taskwarden.node',
      )
    if (executable && process.platform !== 'win32') place(executable, basename(executable))
  }
}

/** By renaming, because writing into a file that a running process has mapped crashes it. */
function place(source, name) {
  const draft = join('native', `${name}.${process.pid}`)
  copyFileSync(source, draft)
  renameSync(draft, join('native', name))
}

function buildTypeScript() {
  if (modified('dist/index.d.ts') > Math.max(newestIn('js'), modified('tsconfig.json'))) return
  rmSync('dist', { recursive: true, force: true })
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '--noEmitOnError'], { stdio: 'inherit' })

  const { generateDtsBundle } = require('dts-bundle-generator')
  const entry = { filePath: 'js/index.ts', output: { noBanner: true, exportReferencedTypes: false } }
  const [types] = generateDtsBundle([entry], { preferredConfigPath: 'tsconfig.json' })
  writeFileSync(
    'index.d.ts',
    `// Generated from js/ by \`npm run build\`.\n/// <reference lib="esnext.disposable" />\n\n${types}`,
  )
  // The adapters' types must name the same `Supervisor` as the package's own.
  writeFileSync('dist/index.d.ts', "export * from '../index'\n")
}

try {
  install()
  buildNative()
  buildTypeScript()
} catch (error) {
  console.error(
    error.code === 'ENOENT' && error.path === 'cargo'
      ? 'Building taskwarden needs Rust: https://rustup.rs'
      : error.message,
  )
  process.exitCode = 1
}
