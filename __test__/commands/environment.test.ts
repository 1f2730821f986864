import { afterEach, expect, test, vi } from 'vitest'
import { isLinux, node, supervise } from '../helpers'

afterEach(() => vi.unstubAllEnvs())

async function environment(options) {
  const read = { format: 'raw', maxBytes: 1e6 }
  const { output } = await supervise().run(node('console.log(JSON.stringify(process.env))'), { ...options, read })
  return JSON.parse(output)
}

test('env is laid over the preset and over process.env as it is now', async () => {
  vi.stubEnv('KEPT', 'a=b\n€')
  vi.stubEnv('REMOVED', 'x')
  vi.stubEnv('GIT_PAGER', 'less')
  const env = await environment({ env: { ADDED: '$HOME', REMOVED: undefined, PAGER: 'more' } })
  expect(env).toMatchObject({ KEPT: 'a=b\n€', ADDED: '$HOME', PAGER: 'more', GIT_PAGER: 'cat', NO_COLOR: '1' })
  expect(env).not.toHaveProperty('REMOVED')
})

test('the preset and the inheritance can each be turned off', async () => {
  vi.stubEnv('GIT_PAGER', 'less')
  expect(await environment({ envPreset: 'none' })).toMatchObject({ GIT_PAGER: 'less' })
  const bare = await environment({ envPreset: 'none', inheritEnv: false, env: { ONLY: '1' } })
  expect([bare.ONLY, bare.GIT_PAGER]).toEqual(['1', undefined])
})

test('ELECTRON_RUN_AS_NODE reaches only the host’s own executable', async () => {
  vi.stubEnv('ELECTRON_RUN_AS_NODE', '1')
  expect(await environment({})).toMatchObject({ ELECTRON_RUN_AS_NODE: '1' })
  expect((await supervise().run('node -p process.env.ELECTRON_RUN_AS_NODE')).output).toBe('undefined\n')
})

test('each change to process.env reaches the next command', async () => {
  const supervisor = supervise()
  const seen = []
  for (const value of ['one', 'one', 'two', undefined]) {
    vi.stubEnv('CHANGING', value)
    seen.push((await supervisor.run(node('console.log(process.env.CHANGING)'))).output)
  }
  expect(seen).toEqual(['one\n', 'one\n', 'two\n', 'undefined\n'])
})

test.runIf(isLinux)('what the Snap of VS Code has changed is put back', async () => {
  const snap = {
    GTK_PATH: '/snap/gtk',
    GTK_PATH_VSCODE_SNAP_ORIG: '',
    LOCPATH: '/snap/locale',
    LOCPATH_VSCODE_SNAP_ORIG: '/own',
  }
  for (const [name, value] of Object.entries(snap)) vi.stubEnv(name, value)
  const { output } = await supervise().run(['node', '-p', 'JSON.stringify(process.env)'], { read: { maxBytes: 1e6 } })
  expect(Object.entries(JSON.parse(output)).filter(([name]) => name in snap)).toEqual([['LOCPATH', '/own']])
})
