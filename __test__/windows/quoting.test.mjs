import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { isWine, node, notUnderWine, supervise, tempDir } from './helpers.mjs'

const SHOW = 'console.log(JSON.stringify(process.argv.slice(1)))'
const PLAIN = ['', 'a b', 'tab\there', 'é中😀', 'C:\\dir\\', 'C:\\a dir\\', '*', "it's", 'a,b;c=d', '(a)']
const OPERATORS = ['a&b', '& echo injected', 'a|b', '>file', '<file', '^', 'a^b', '!PATH!']
const QUOTES = ['"', 'say "hi"', '"& echo injected &"', '\\"', '\\\\"&calc']
const VARIABLES = ['%PATH%', '%', '100%', '%%', '%CMDCMDLINE:~-1%&echo injected']

/** A folder with `show.cmd`, which passes its arguments on as npm's shims do. */
function shims(t) {
  const dir = join(tempDir(t), 'a & b')
  mkdirSync(dir)
  writeFileSync(join(dir, 'show.js'), SHOW.replace('1', '2'))
  writeFileSync(join(dir, 'show.cmd'), `@"${process.execPath}" "%~dp0show.js" %*\r\n`)
  writeFileSync(join(dir, 'show'), '#!/bin/sh\n')
  return dir
}

async function throughBatchFile(t, words) {
  const dir = shims(t)
  const { output } = await supervise(t).run(['show', ...words], { env: { path: dir }, cwd: dir })
  assert.equal(output, `${JSON.stringify(words)}\n`)
}

test("a program's arguments stay text", async (t) => {
  const words = [...PLAIN, ...OPERATORS, ...QUOTES, ...VARIABLES, 'two\r\nlines']
  assert.deepEqual(JSON.parse((await supervise(t).run(node(SHOW, ...words))).output), words)
})

test("a batch file's arguments stay text: spaces and backslashes", (t) => throughBatchFile(t, PLAIN))
test("a batch file's arguments stay text: operators", (t) => throughBatchFile(t, OPERATORS))
test("a batch file's arguments stay text: quotes", (t) => throughBatchFile(t, QUOTES))
test("a batch file's arguments stay text: variables", notUnderWine("Wine's cmd.exe expands twice"), (t) =>
  throughBatchFile(t, VARIABLES),
)

test('a line break that cmd.exe would cut at is refused', async (t) => {
  const env = { PATH: shims(t) }
  const supervisor = supervise(t)
  const refusal = (message) => ({ code: 'INVALID_ARGUMENT', message })
  await assert.rejects(supervisor.run(['show', 'a', 'b\nc'], { env }), refusal(/command\[2\] holds a line break/))
  await assert.rejects(supervisor.run('echo a\necho b'), refusal(/cmd\.exe would drop/))
})

test('npm is found as npm.cmd', async (t) => {
  const env = { PATH: `${dirname(process.execPath)};${process.env.SystemRoot}\\system32` }
  const { exitCode, output } = await supervise(t).run(['npm', '--version'], { env })
  assert.match(output, /^\d+\.\d+\.\d+$/m)
  assert.equal(exitCode, 0)
})

test("the task's PATHEXT decides, and its cwd is not searched", async (t) => {
  const dir = tempDir(t)
  const supervisor = supervise(t)
  for (const kind of ['bat', 'cmd']) writeFileSync(join(dir, `tool.${kind}`), `@echo ${kind}\r\n`)
  const run = async (name, options) => (await supervisor.run([name], options)).output
  assert.equal(await run('tool', { env: { Path: dir, PathExt: '.CMD;.BAT' } }), 'cmd\n')
  assert.equal(await run('tool', { env: { Path: dir, PathExt: '.BAT;.CMD' } }), 'bat\n')
  assert.equal(await run('./tool.cmd', { cwd: dir }), 'cmd\n')
  await assert.rejects(run('tool', { cwd: dir }), { errno: 'ENOENT' })
})

test('cmd.exe gets its command string intact', async (t) => {
  const dir = shims(t)
  const command = `"${process.execPath}" "${join(dir, 'show.js')}" "a  b" "c&d" %WORD% && echo "e\\"`
  const { output } = await supervise(t).run(command, { env: { WORD: 'word' } })
  assert.equal(output, '["a  b","c&d","word"]\n"e\\"\n')
})

const powershells = { pwsh: {}, powershell: notUnderWine('Wine has no Windows PowerShell') }

for (const [shell, options] of Object.entries(powershells)) {
  test(`${shell} gets its command string intact`, options, async (t) => {
    const script = `$a = 'x  "y" \\" %PATH% \\'\nWrite-Output "<$a>"\n[Console]::Error.WriteLine('bad'); exit 4`
    const supervisor = supervise(t)
    const { taskId, exitCode } = await supervisor.run(script, { shell })
    assert.equal((await supervisor.read(taskId, { stream: 'stdout' })).text, '<x  "y" \\" %PATH% \\>\n')
    assert.equal((await supervisor.read(taskId, { stream: 'stderr' })).text, 'bad\n')
    assert.equal(exitCode, 4)
  })
}

// Under Wine this is MSYS2's bash, which is what Git for Windows ships.
const gitBash = isWine ? 'bash' : join(process.env.ProgramFiles, 'Git', 'bin', 'bash.exe')

test('Git Bash gets its command string intact', async (t) => {
  const text = `a\\\\b  "*" $c é\n${'long '.repeat(4000)}.\n`
  const supervisor = supervise(t)
  const { taskId, exitCode } = await supervisor.run(`printf %s '${text}'; exit 4`, { shell: gitBash })
  assert.deepEqual([(await supervisor.read(taskId, { stream: 'stdout' })).text, exitCode], [text, 4])
})
