// Real programs, and what a model would be shown of them.

import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { has, supervise, tempDir } from '../helpers'
import { converse } from '../output/helpers'

function project(files) {
  const dir = tempDir()
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true })
    writeFileSync(join(dir, name), text)
  }
  return dir
}

const npmEnv = () => ({ npm_config_cache: tempDir(), npm_config_offline: 'true', npm_config_update_notifier: 'false' })

describe.each([
  ['on pipes', false],
  ['on a terminal', true],
])('%s', (_where, pty) => {
  test.skipIf(!has('git'))('git shows a diff, and each meter of a clone once', async () => {
    const env = {
      GIT_CONFIG_GLOBAL: '/dev/null',
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_DIR: undefined,
      GIT_INDEX_FILE: undefined,
      GIT_PAGER: 'cat',
      LC_ALL: 'C',
    }
    const command = `cd a && git init -q && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm one &&
      git clone --progress --no-local . ../b && echo new >> f && git diff`
    const { output, status } = await supervise().run(command, { pty, env, cwd: project({ 'a/f': 'old\n', 'a/g': '' }) })
    expect({ status, output }).toMatchObject({ status: 'completed' })
    expect(output.match(/Receiving objects.*/g)).toEqual([expect.stringMatching(/100% \(4\/4\).*done\.$/)])
    expect(output).toMatch(/\n@@ -1 \+1,2 @@\n old\n\+new\n$/)
  })

  test.skipIf(!has('npm'))('npm leaves no spinner behind', async () => {
    const cwd = project({
      'package.json': '{ "name": "app", "version": "1.0.0", "scripts": { "test": "echo passed" } }',
      'dep/package.json': '{ "name": "dep", "version": "1.0.0" }',
    })
    const env = { ...npmEnv(), npm_config_loglevel: 'notice', npm_config_audit: 'false' }
    const { output } = await supervise().run('npm install ./dep && npm test', { pty, cwd, env })
    expect(output).toMatch(/^added 1 package in \S+$/m)
    expect(output).toMatch(/\npassed\n$/)
    expect(output).toMatch(/^[ -~\n]+$/)
  })

  test.skipIf(!has('cargo'))('cargo shows its error without its progress bar', async () => {
    const cwd = project({
      'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
      'src/main.rs': 'fn main() { missing() }\n',
    })
    const env = { CARGO_TARGET_DIR: join(cwd, 'target') }
    const { output, exitCode } = await supervise().run('cargo check --offline', { pty, cwd, env })
    expect(exitCode).toBe(101)
    expect(output).toMatch(/^error\[E0425\]: .*\n --> src\/main.rs:1:13\n/m)
    expect(output).toMatch(/^[ -~\n]+$/)
    expect(output).not.toContain('Building')
  })

  test.skipIf(!has('python3'))('a Python REPL answers', async () => {
    const env = { PYTHON_HISTORY: '/dev/null', PYTHONSTARTUP: undefined }
    const options = pty ? { pty } : { stdin: 'pipe', mergeStderr: true }
    const supervisor = supervise()
    const python = await converse(supervisor, ['python3', '-qiu'], { ...options, env: { ...env, HOME: tempDir() } })
    await python.until(/^>>> $/)
    await python.type(pty ? '6 * 7\r' : '6 * 7\n')
    await supervisor.waitForOutput(python.taskId, '42')
    await expect.poll(() => supervisor.read(python.taskId).then((page) => page.text)).toMatch(/42\n>>> $/)
    supervisor.endInput(python.taskId)
    const { status, text } = await python.end()
    expect(status).toBe('completed')
    expect(text).toContain(pty ? '>>> 6 * 7\n42\n>>>' : '>>> 42\n>>>')
  })

  test('a Node REPL answers a line that is wider than the terminal', async () => {
    const options = { ...(pty ? { pty } : { stdin: 'pipe' }), env: { NODE_REPL_HISTORY: ' ' } }
    const repl = await converse(supervise(), [process.execPath, '-i'], options)
    const line = `'${'abcdefghij'.repeat(12)}'.length`
    await repl.until(/^> $/)
    await repl.type(`${line}${pty ? '\r' : '\n'}`)
    await repl.until('120')
    await repl.type(pty ? '\x04' : '.exit\n')
    const { status, text } = await repl.end()
    expect(status).toBe('completed')
    expect(text).toMatch(/^Welcome to Node/)
    expect(text).toContain(pty ? `\n> ${line}\n120\n>` : '\n> 120\n>')
  })

  test.skipIf(!has('npm'))('a dev server is awaited, called and stopped, and its port is free', async () => {
    const cwd = project({
      'package.json': '{ "scripts": { "dev": "node server.js" } }',
      'server.js': String.raw`
        const server = require('node:http').createServer((request, response) => {
          console.log(request.method, request.url)
          response.end('hello')
        })
        server.listen(0, '127.0.0.1', () => {
          console.log('\x1b[2J\x1b[H  Local: \x1b[36mhttp://127.0.0.1:\x1b[1m' + server.address().port + '\x1b[22m/\x1b[0m')
        })
        setTimeout(process.exit, 60_000)`,
    })
    const supervisor = supervise()
    const { taskId } = await supervisor.spawn('npm run dev', { pty, cwd, env: npmEnv() })
    const { line, cursor } = await supervisor.waitForOutput(taskId, /Local: http:.*\/$/)
    const url = new URL(line.split(' ').at(-1))
    expect(await (await fetch(url)).text()).toBe('hello')
    expect(await supervisor.waitForOutput(taskId, 'GET', { cursor })).toMatchObject({ line: 'GET /' })
    expect(await supervisor.stop(taskId)).toMatchObject({ status: 'killed', cleanup: 'confirmed' })
    const successor = createServer().listen(Number(url.port), '127.0.0.1')
    await once(successor, 'listening')
    successor.close()
  })
})

describe.skipIf(!has('python3'))('a prompt for a password', () => {
  const command = ['python3', '-W', 'ignore', '-c', 'import getpass; print(len(getpass.getpass()))']

  test('is answered on a terminal, and the answer is in no output', async () => {
    const task = await converse(supervise(), command, { pty: true })
    expect(await task.until('Password:')).toBe('Password: ')
    await task.type('opensesame\r')
    expect(await task.end()).toMatchObject({ status: 'completed', text: 'Password:\n10\n' })
  })

  test('fails at once on pipes', async () => {
    expect(await supervise().run(command)).toMatchObject({ status: 'failed', output: expect.stringContaining('EOF') })
  })
})

test.skipIf(!has('bash'))('what is typed at a prompt reads whole, although the terminal wrapped it', async () => {
  const env = { LC_ALL: 'C', PS1: 'prompt> ', HISTFILE: '/dev/null', INPUTRC: '/dev/null' }
  const bash = await converse(supervise(), ['bash', '--norc'], { pty: true, env })
  const line = `echo $((6 * 7)) # ${'abcdefghij'.repeat(10)}`
  await bash.until(/prompt> $/)
  await bash.type(`${line}\r`)
  expect((await bash.until(/^42$/)).split('\n', 2)).toEqual([line, '42'])
})

test.skipIf(!has('vim'))('a full-screen editor is seen and driven', async () => {
  const supervisor = supervise()
  const cwd = project({ 'notes.txt': 'first\n' })
  const command = ['vim', '-u', 'NONE', '-i', 'NONE', '-N', 'notes.txt']
  const vim = await converse(supervisor, command, { pty: { cols: 40, rows: 5 }, cwd })
  await expect.poll(() => supervisor.screen(vim.taskId)).toMatch(/^first\n~\n~\n~\n"notes.txt"/)
  await vim.type('osecond')
  await expect.poll(() => supervisor.screen(vim.taskId)).toBe('first\nsecond\n~\n~\n-- INSERT --')
  await vim.type('\x1b:wq\r')
  expect((await vim.end()).status).toBe('completed')
  expect(readFileSync(join(cwd, 'notes.txt'), 'utf8')).toBe('first\nsecond\n')
})
