// Installs the package in each way that a user can. Run by `npm run test:install`, on Linux.

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { mainManifest, platformManifest, targets } from '../../scripts/platforms.mjs'
import { startRegistry } from './registry.mjs'
import { cloneWorkingTree, project, run, scratch, smoke, tool, typeRoots } from './support.mjs'

const { version } = mainManifest
const host = `linux-${process.arch}`
const isExecutable = (path) => (statSync(path).mode & 0o111) !== 0

const clone = await cloneWorkingTree()
const tarball = join(clone, await run(clone, ['npm', 'pack', '--silent']))

async function lint(file) {
  await run(scratch, [tool('publint'), '--strict', file])
  await run(scratch, [tool('attw'), file])
}

describe('the tarball from npm pack', () => {
  const install = (name, ...others) => project(name, ['--ignore-scripts', tarball, ...others])
  const keeperIn = (dir) => join(dir, 'node_modules/taskwarden/native/taskwarden-keeper')
  const dropExecBits = (dir) => run(dir, ['find', '.', '-type', 'f', '-exec', 'chmod', 'a-x', '{}', '+'])
  let dir
  before(async () => (dir = await install('tarball')))

  for (const major of [20, 22, 24]) {
    test(`runs on Node ${major}`, async () => {
      const node = process.env[`NODE_${major}`]
      assert.match(await run(dir, [node, '--version']), new RegExp(`^v${major}\\.`))
      await smoke(dir, [node])
    })
  }
  test('runs on Bun', () => smoke(dir, [tool('bun')]))
  test('runs on Deno', () => smoke(dir, ['env', 'DENO_NO_UPDATE_CHECK=1', tool('deno'), 'run', '--allow-all']))

  test('has every entry point, with the same names in CommonJS and ESM, and needs no SDK', async () => {
    // Only the A2A adapter loads an SDK.
    const withA2a = await install('a2a', `@a2a-js/sdk@${mainManifest.peerDependencies['@a2a-js/sdk']}`)
    const script = `
      const name = process.argv[1], required = require(name)
      import(name).then((imported) => console.log(Object.keys(required).map((key) => imported[key] === required[key]).join()))`
    for (const path of Object.keys(mainManifest.exports).filter((path) => !path.endsWith('.json'))) {
      assert.match(
        await run(path === './a2a' ? withA2a : dir, [process.execPath, '-e', script, join('taskwarden', path)]),
        /^true(,true)*$/,
      )
    }
  })

  test('runs with every exec bit removed', async () => {
    const stripped = await install('stripped')
    await dropExecBits(stripped)
    assert.ok(!isExecutable(keeperIn(stripped)))
    await smoke(stripped)
  })

  // The mount exists only in a namespace of the command's own.
  const unshare = ['unshare', '--map-root-user', '--mount']
  const skip = spawnSync(unshare[0], [...unshare.slice(1), 'true']).status !== 0 && 'needs user namespaces'
  test('runs without exec bits from a read-only mount', { skip }, async () => {
    const frozen = await install('frozen')
    await dropExecBits(frozen)
    const mountThenRun = 'mount --bind -o ro node_modules node_modules && exec "$@"'
    await smoke(frozen, [...unshare, 'sh', '-c', mountThenRun, 'sh', process.execPath])
    assert.ok(!isExecutable(keeperIn(frozen)))
  })

  test('compiles in strict TypeScript', async () => {
    const strict = ['--strict', '--exactOptionalPropertyTypes', '--noEmit', '--target', 'es2022', '--lib', 'es2022']
    const tsc = [tool('tsc'), ...strict, '--typeRoots', typeRoots, '--types', 'node']
    for (const name of ['typed.cts', 'typed.mts']) {
      copyFileSync(join(dir, 'typed.ts'), join(dir, name))
      await run(dir, [...tsc, '--module', 'node16', name])
    }
    await run(dir, [...tsc, '--module', 'esnext', '--moduleResolution', 'bundler', 'typed.ts'])
  })

  test('passes publint and attw', () => lint(tarball))
})

describe('a release', () => {
  const env = { npm_config_userconfig: join(scratch, 'npmrc'), npm_config_cache: join(scratch, 'cache') }
  const script = (name) => run(clone, [process.execPath, `scripts/${name}.mjs`], env)
  let registry

  before(async () => {
    await assert.rejects(script('pack'), /needs these to be built first/)
    // Only this machine's binaries are real. The others say which package they came from.
    for (const target of Object.keys(targets)) {
      for (const name of platformManifest(target).files) {
        const content = target === host ? readFileSync(join(clone, 'native', name)) : target
        writeFileSync(join(clone, 'npm', target, name), content)
      }
    }
    registry = await startRegistry()
    writeFileSync(env.npm_config_userconfig, `${registry.npmrc}audit=false\nupdate-notifier=false\n`)
    await script('pack')
    await script('publish')
  })
  after(() => registry?.close())

  test('publishes the main package last, and nothing twice', async () => {
    await script('publish')
    await assert.rejects(run(clone, ['npm', 'publish'], env), /for one platform only/)
    assert.deepEqual(registry.published, [...Object.keys(targets).map((name) => `@taskwarden/${name}`), 'taskwarden'])
  })

  test("installs this machine's binaries alone, and has no script to run", async () => {
    const dir = await project('published', ['taskwarden'], env)
    assert.deepEqual(readdirSync(join(dir, 'node_modules/@taskwarden')), [host])
    assert.ok(!existsSync(join(dir, 'node_modules/taskwarden/native')))
    assert.ok(isExecutable(join(dir, 'node_modules/@taskwarden', host, 'taskwarden-keeper')))
    assert.doesNotMatch(readFileSync(join(dir, 'package-lock.json'), 'utf8'), /hasInstallScript/)
    await smoke(dir)
  })

  /** Runs a command that must fail, and then the one that its error suggests. */
  async function failThenFollowAdvice(dir, command) {
    const { message } = await run(dir, command, env).then(assert.fail, (error) => error)
    await run(dir, /Run `(npm install [^`$]+)`/.exec(message)[1].split(' '), env)
  }

  test('says how to get a platform package that was left out', async () => {
    const dir = await project('omitted', ['--omit=optional', 'taskwarden'], env)
    await failThenFollowAdvice(dir, [process.execPath, 'main.mjs'])
    await smoke(dir)
  })

  for (const target of ['darwin-arm64', `alpine-${process.arch}`]) {
    test(`copies the binaries of ${target}, after saying how to get them`, async () => {
      const dir = await project(target, ['taskwarden'], env)
      const copy = ['npx', 'taskwarden', 'copy', 'dist', '--target', target]
      await failThenFollowAdvice(dir, copy)
      await run(dir, copy, env)
      assert.equal(readFileSync(join(dir, 'dist/node_modules/taskwarden/native/taskwarden-keeper'), 'utf8'), target)
    })
  }

  test('passes publint and attw', async () => {
    await lint(join(clone, 'release', `taskwarden-${version}.tgz`))
    await run(scratch, [tool('publint'), '--strict', join(clone, 'release', `taskwarden-${host}-${version}.tgz`)])
  })
})

describe('a git URL', () => {
  test('builds as it installs, and runs', async () => smoke(await project('git', [`git+${pathToFileURL(clone)}`])))
})
