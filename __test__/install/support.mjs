import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const here = fileURLToPath(new URL('.', import.meta.url))
const root = join(here, '..', '..')

export const tool = (name) => join(here, 'node_modules', '.bin', name)
export const typeRoots = join(here, 'node_modules', '@types')

export const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'taskwarden-install-')))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

// `npm run` describes the checkout in variables that the npm of a user would not have.
const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$|NODE_TEST)/.test(name))
// Every build shares one folder, so the dependencies are compiled once.
const environment = { ...Object.fromEntries(inherited), CARGO_TARGET_DIR: join(root, 'target', 'install') }

/** Resolves to the command's stdout, or rejects with all that it said. */
export function run(cwd, [program, ...args], env = {}) {
  const options = { cwd, env: { ...environment, ...env }, timeout: 30 * 60_000, maxBuffer: Infinity }
  return new Promise((resolve, reject) => {
    execFile(program, args, options, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout.trim()),
    )
  })
}

/** A fresh clone, as it would be if the working tree were committed now. */
export async function cloneWorkingTree() {
  const clone = join(scratch, 'clone')
  const files = await run(root, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'])
  for (const file of files.split('\0')) {
    if (file !== '' && existsSync(join(root, file))) cpSync(join(root, file), join(clone, file))
  }
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false']
  await run(clone, ['git', 'init'])
  await run(clone, ['git', 'add', '--all'])
  await run(clone, ['git', ...identity, 'commit', '--message', 'Working tree'])
  return clone
}

/** A user's project, outside the checkout, after `npm install ...args`. */
export async function project(name, args, env) {
  const dir = join(scratch, name)
  mkdirSync(dir)
  cpSync(join(here, 'consumer'), dir, { recursive: true })
  writeFileSync(join(dir, 'package.json'), '{ "private": true }')
  await run(dir, ['npm', 'install', ...args], env)
  return dir
}

/** From CommonJS and from ESM. */
export async function smoke(dir, runtime = [process.execPath]) {
  for (const entry of ['main.cjs', 'main.mjs']) assert.equal(await run(dir, [...runtime, entry]), 'ok')
}
