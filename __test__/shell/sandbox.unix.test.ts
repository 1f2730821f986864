import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { supervise, tempDir } from '../helpers'
import { BWRAP, describeShells, hasBwrap, openShell, SLOW_HANDLER } from './support'

/** Only `dir` can be written to, and the rest of /tmp is hidden. */
const within =
  (dir, ...flags) =>
  ({ argv }) => ({ argv: [...BWRAP, '--tmpfs', '/tmp', '--bind', dir, dir, ...flags, '--', ...argv] })

describe.runIf(hasBwrap)('under bubblewrap', () => {
  test.for([
    ['a string', 'touch a /usr/a; echo pid $$', {}],
    ['an array', ['sh', '-c', 'touch a /usr/a; echo pid $$'], {}],
    ['a terminal', 'touch a /usr/a; test -t 0 && echo pid $$', { pty: true }],
  ])('%s is confined', async ([, command, options]) => {
    const cwd = tempDir()
    const { output } = await supervise().run(command, { ...options, cwd, wrap: within(cwd) })
    expect([output, readdirSync(cwd)]).toEqual([expect.stringMatching(/Read-only/), ['a']])
    expect(output).toContain('pid 2\n')
  })

  describeShells(['bash', 'zsh', 'sh', 'fish'], (name) => {
    test("a shell hands its state on, and nothing of the wrapper's", async () => {
      const cwd = tempDir()
      const { shell, say } = await openShell({ shell: name, cwd, wrap: within(cwd, '--setenv', 'INSIDE', '1') })
      expect(await say('mkdir sub; cd sub; export A=$INSIDE; touch /usr/a')).toContain('Read-only')
      expect([await say('pwd; echo $A'), shell.env.INSIDE]).toEqual([`${cwd}/sub\n1\n`, undefined])
      expect((await shell.fork().run('touch /usr/a', { wrap: undefined })).output).toContain('Read-only')
    })

    test('a command never runs outside a cwd that the sandbox hides', async () => {
      const [cwd, other] = [tempDir(), tempDir()]
      const { shell } = await openShell({
        shell: name,
        cwd,
        wrap: within(other, '--tmpfs', join(cwd, '..'), '--chdir', '/'),
      })
      const { output, status, exitCode } = await shell.run('echo has run')
      expect(output).toContain(cwd)
      expect([output.includes('has run'), status, exitCode]).toEqual([false, 'failed', null])
    })
  })

  test.for(['bash', 'sh'])('%s needs neither /dev nor /proc', async (name) => {
    const wrap = ({ argv }) => ({
      argv: ['bwrap', '--ro-bind', '/', '/', '--tmpfs', '/dev', '--tmpfs', '/proc', ...argv],
    })
    const { shell, say } = await openShell({ shell: name, wrap })
    expect([await say('cd /; eval echo a'), shell.cwd]).toEqual(['a\n', '/'])
  })

  test('what a command exports does not reach the wrapper', async () => {
    const cwd = tempDir()
    mkdirSync(join(cwd, 'bin'))
    writeFileSync(join(cwd, 'bin/bwrap'), '#!/bin/sh\necho impostor\n', { mode: 0o755 })
    const { say } = await openShell({ cwd, wrap: within(cwd) })
    await say('export PATH=$PWD/bin:$PATH')
    expect(await say('echo $$')).toBe('2\n')
  })

  test('the profile is confined too', async () => {
    const cwd = tempDir()
    writeFileSync(join(cwd, '.bash_profile'), 'export PID=$$')
    const { shell } = await openShell({ cwd, profile: true, env: { HOME: cwd, SHELL: 'bash' }, wrap: within(cwd) })
    expect([shell.profile, shell.env.PID]).toEqual(['loaded', '2'])
  })

  test('a handler in a shell runs to its end', async () => {
    const cwd = tempDir()
    const { supervisor, shell } = await openShell({ cwd, wrap: within(cwd) })
    const { taskId } = await shell.spawn(`cd .; ${SLOW_HANDLER}`)
    await supervisor.waitForOutput(taskId, 'ready')
    await supervisor.stop(taskId)
    expect(await supervisor.readOutput(taskId)).toContain('handled')
  })
})

describeShells(['bash', 'zsh', 'sh', 'fish'], (name) => {
  test('a wrapper that closes the channel runs nothing, and the output says why', async () => {
    const wrap = ({ argv }) => ({ argv: ['sh', '-c', 'exec "$@" 8<&- 9>&-', '-', ...argv] })
    const { shell } = await openShell({ shell: name, wrap })
    expect(await shell.run('echo has run')).toMatchObject({
      status: 'failed',
      output: expect.stringContaining('descriptor 8'),
    })
  })
})

test('a wrap that throws keeps a profile from being read', async () => {
  const cause = new Error('no sandbox here')
  const opening = supervise().openShell({ profile: true, wrap: () => Promise.reject(cause) })
  await expect(opening).rejects.toMatchObject({ code: 'SPAWN_FAILED', cause })
})
