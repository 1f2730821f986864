import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { isWindows, isWine, works } from '../helpers'
import { openShell } from './support'

const shell = isWindows && !isWine ? 'powershell' : 'pwsh'

describe.runIf(isWindows || works(shell, '-Version'))('PowerShell', () => {
  test('hands on the cwd and the variables, even through exit', async () => {
    const opened = await openShell({ shell, env: { GONE: '1' } })
    const folder = join(opened.dir, "it's [é]")
    mkdirSync(folder)
    const changes = "Set-Location -LiteralPath 'it''s [é]'; $env:A = \"‘中’`n'`$b\"; $env:GONE = $null; exit 3"
    expect(await opened.shell.run(changes)).toMatchObject({ exitCode: 3, output: '' })
    expect(opened.shell).toMatchObject({ cwd: folder, env: { A: "‘中’\n'$b" } })
    const show = '"$PWD"; $env:A; (Get-ChildItem env:GONE*, env:TASKWARDEN_[CS]*, env:TASKWARDEN_EX*).Count # a comment'
    expect([await opened.say(show), opened.warnings]).toEqual([`${folder}\n‘中’\n'$b\n0\n`, []])
  })

  test('goes on after an error and ends as a plain run does', async () => {
    const { supervisor, shell: opened } = await openShell({ shell })
    const command = 'no-such-program; [pscustomobject]@{ Name = 1 }; [Console]::In.ReadLine(); no-such-program'
    const options = { input: 'typed\n', read: { stream: 'stdout' } }
    const [plain, result] = await Promise.all([
      supervisor.run(command, { ...options, shell }),
      opened.run(command, options),
    ])
    expect(result).toMatchObject({ output: plain.output, exitCode: 1 })
    expect(result.output).toMatch(/Name.*typed/s)
  })

  test('says why it cannot run in Constrained Language Mode', async () => {
    const constrain = "$ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'; "
    const wrap = ({ argv }) => ({ argv: argv.with(-1, constrain + argv.at(-1)) })
    const result = await (await openShell({ shell, wrap })).shell.run('echo a')
    expect(result).toMatchObject({ status: 'failed', exitCode: null, output: expect.stringMatching(/Constrained/) })
  })

  test('runs nothing of a text with a syntax error, and names its line', async () => {
    const { output, exitCode } = await (await openShell({ shell })).shell.run('echo a\nif (')
    expect([exitCode, output]).toEqual([1, expect.stringMatching(/^At line:2 /)])
  })
})
