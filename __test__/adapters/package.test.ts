import { spawnSync } from 'node:child_process'
import { cpSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { fixture, root, tempDir } from '../helpers'

const SDKS = ['@a2a-js', '@agentclientprotocol']

/** A project that has installed the package, and these scopes beside it. */
function project(...scopes) {
  const dir = tempDir()
  for (const name of ['package.json', 'index.d.ts', 'dist', 'native']) {
    cpSync(join(root, name), join(dir, 'node_modules/taskwarden', name), { recursive: true })
  }
  for (const scope of scopes)
    symlinkSync(join(root, 'node_modules', scope), join(dir, 'node_modules', scope), 'junction')
  return dir
}

/** What this program prints. Like early releases of Node 20, it cannot `require` an ES module. */
function output(dir, name, code) {
  writeFileSync(join(dir, name), code)
  const flags = process.features.require_module ? ['--no-experimental-require-module'] : []
  const { stdout, stderr } = spawnSync(process.execPath, [...flags, name], { cwd: dir, encoding: 'utf8' })
  expect(stderr).toBe('')
  return stdout.trim()
}

test('the package and the runner work with no SDK installed', () => {
  const code = `import { Supervisor } from 'taskwarden'
    import { BackgroundTaskRunner } from 'taskwarden/runner'
    console.log(new Supervisor().list().length, new BackgroundTaskRunner().canAcceptTask)`
  expect(output(project(), 'main.mjs', code)).toBe('0 true')
})

test('the adapters export only what is meant to be kept', () => {
  const code = `console.log(['runner', 'a2a', 'acp'].flatMap((name) => Object.keys(require('taskwarden/' + name)).sort()).join())`
  expect(output(project(...SDKS), 'main.cjs', code).split(',')).toEqual([
    'BACKGROUND_TASK_ALLOWED_TOOLS',
    'BackgroundTaskRunner',
    'DEFAULT_BACKGROUND_TASK_TIMEOUT_MS',
    'DEFAULT_MAX_BACKGROUND_TASKS',
    'superviseExecutor',
    'createTerminalHandlers',
  ])
})

test.for([
  ['main.mjs', (name, from) => `import { ${name} } from '${from}'`],
  ['main.cjs', (name, from) => `const { ${name} } = require('${from}')`],
])("in %s, errors are instances of the SDKs' own classes", ([name, load]) => {
  const code = `${load('Supervisor', 'taskwarden')}
    ${load('superviseExecutor', 'taskwarden/a2a')}
    ${load('createTerminalHandlers', 'taskwarden/acp')}
    ${load('UnsupportedOperationError', '@a2a-js/sdk/errors')}
    const supervisor = new Supervisor()
    const working = { sendMessage() {}, getTask: () => ({ status: { state: 2 } }) }
    Promise.allSettled([
      superviseExecutor(supervisor, () => {}).wrap(working).sendMessage({ message: { taskId: 'a' } }, {}),
      createTerminalHandlers(supervisor).killTerminal({ sessionId: 's', terminalId: 'a' }),
      import('@agentclientprotocol/sdk'),
    ]).then(([a2a, acp, sdk]) =>
      console.log(a2a.reason instanceof UnsupportedOperationError, acp.reason instanceof sdk.value.RequestError))`
  expect(output(project(...SDKS), name, code)).toBe('true true')
})

test.for([
  ['node10', 'commonjs', ['main.ts']],
  ['node16', 'node16', ['main.cts', 'main.mts']],
  ['bundler', 'esnext', ['main.ts']],
])('the types resolve under %s', ([moduleResolution, module, names]) => {
  const dir = project(...SDKS, '@types')
  const files = names.map((name) => join(dir, name))
  for (const file of files) cpSync(fixture('adapters.ts'), file)
  const typeRoots = [join(dir, 'node_modules/@types')]
  const settings = { module, moduleResolution, target: 'es2022', strict: true, types: ['node'], typeRoots }
  const program = ts.createProgram(files, ts.convertCompilerOptionsFromJson(settings, dir).options)
  // Ours are checked too, as they are for a user without `skipLibCheck`.
  const checked = program.getSourceFiles().filter(({ fileName }) => fileName.includes('taskwarden-test-'))
  expect(checked.length).toBeGreaterThan(files.length)
  const errors = checked.flatMap((file) => program.getSemanticDiagnostics(file))
  expect(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([])
})
