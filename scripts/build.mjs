// Installs the dependencies, and builds the addon, its programs, dist/ and the types.
//
//   --release        optimises the addon, the keeper and the holder in native/
//   --target TARGET  builds them, optimised, for the platform package in npm/TARGET instead
//   --no-native      builds only dist/ and the types
//   --as-dependency  does nothing if npm was started in this folder: `prepare` is for installs from git

import { execFileSync, execSync } from 'node:child_process'
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { createRequire } from 'node:module'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { targets } from './platforms.mjs'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const require = createRequire(import.meta.url)

function install() {
  // Under `npm pack`, stdout belongs to the tarball's name, and npm hands its own flags down.
  const flags = '--no-save --include=dev --ignore-scripts --no-dry-run --no-audit --no-fund --loglevel=error'
  execSync(`npm install ${flags}`, { stdio: ['ignore', 'ignore', 2] })
}

/** zig links for an older glibc than this machine has, and for other systems. */
function cargoCommand({ release, target }) {
  if (target === undefined) return release ? ['build', '--release'] : ['build']
  if (!Object.hasOwn(targets, target)) {
    throw new Error(`The target must be one of ${Object.keys(targets).join(', ')}, not '${target}'`)
  }
  process.env.MACOSX_DEPLOYMENT_TARGET ??= '11.0'
  const { os, rust } = targets[target]
  return [os === 'linux' || os !== process.platform ? 'zigbuild' : 'build', '--release', '--locked', '--target', rust]
}

function buildNative(options) {
  const messages = execFileSync('cargo', [...cargoCommand(options), '--message-format=json-render-diagnostics'], {
    stdio: ['ignore', 'pipe', 'inherit'],
    encoding: 'utf8',
    maxBuffer: Infinity,
  })
  const artifacts = messages
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ reason }) => reason === 'compiler-artifact')
  const library = artifacts
    .find(({ target }) => target.name === 'taskwarden_addon')
    .filenames.find((file) => /\.(so|dylib|dll)$/.test(file))

  const folder = options.target === undefined ? 'native' : join('npm', options.target)
  mkdirSync(folder, { recursive: true })
  place(library, join(folder, 'taskwarden.node'))
  for (const { executable } of artifacts) if (executable) place(executable, join(folder, basename(executable)))
}

/** By renaming, because writing into a file that a running process has mapped crashes it. */
function place(source, destination) {
  const draft = `${destination}.${process.pid}`
  copyFileSync(source, draft)
  renameSync(draft, destination)
}

/** The TypeScript types of the addon's requests and notices, which only a debug build exports. */
function writeBoundary() {
  const [path, types] = ['js/core/boundary.ts', require('../native/taskwarden.node').boundaryTypes()]
  if (!existsSync(path) || readFileSync(path, 'utf8') !== types) writeFileSync(path, types)
}

async function buildTypeScript() {
  rmSync('dist', { recursive: true, force: true })
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '--noEmitOnError', '--emitDeclarationOnly'], {
    stdio: 'inherit',
  })
  // Imported here, because its dependency may have been installed only a moment ago.
  await (await import('./bundle.mjs')).bundle()

  const { generateDtsBundle } = require('dts-bundle-generator')
  const entry = { filePath: 'js/index.ts', output: { noBanner: true, exportReferencedTypes: false } }
  const [bundle] = generateDtsBundle([entry], { preferredConfigPath: 'tsconfig.json' })
  // With this marker a class is a nominal type, and users could not type their own stand-ins.
  const types = bundle.replaceAll(/^\s*#private;\r?\n/gm, '')
  writeFileSync(
    'index.d.ts',
    `// Generated from js/ by \`npm run build\`.\n/// <reference lib="esnext.disposable" />\n\n${types}`,
  )
  // The adapters' types must name the same `Supervisor` as the package's own.
  writeFileSync('dist/index.d.ts', "export * from '../index'\n")
}

try {
  const flag = { type: 'boolean' }
  const { values: options } = parseArgs({
    options: { release: flag, target: { type: 'string' }, 'no-native': flag, 'as-dependency': flag },
  })
  if (options['as-dependency'] && realpathSync(process.env.INIT_CWD ?? '.') === realpathSync('.')) process.exit()
  install()
  if (!options['no-native']) buildNative(options)
  if (!(options['no-native'] || options.release || options.target)) writeBoundary()
  await buildTypeScript()
} catch (error) {
  console.error(
    error.code === 'ENOENT' && error.path === 'cargo'
      ? 'Building taskwarden needs Rust: https://rustup.rs'
      : error.message,
  )
  process.exitCode = 1
}
