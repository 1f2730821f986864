import { cpSync, mkdirSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { createShellTools } from 'taskwarden/tools'
import { expect, test } from 'vitest'
import { isAlive, isWine, notUnderWine, supervise, tempDir } from '../helpers'
import { openShell } from './support'

const FORKS = notUnderWine("MSYS's fork hangs now and then")

/** The variables under which Git is installed. Under Wine, MSYS2's bash is laid out as Git's is. */
function withGit() {
  if (!isWine) return {}
  const git = tempDir()
  cpSync(
    process.env.PATH.split(delimiter).find((folder) => folder.includes('winbash')),
    join(git, 'bin'),
    { recursive: true },
  )
  mkdirSync(join(git, 'cmd'))
  writeFileSync(join(git, 'cmd/git.exe'), '')
  return { PATH: join(git, 'cmd') + delimiter + process.env.PATH }
}

const stdout = { read: { stream: 'stdout' }, mergeStderr: false }

test('Git Bash reports its variables, and its folder in the form that Windows takes', async () => {
  const { shell, dir, warnings } = await openShell({ shell: 'bash', env: withGit() })
  mkdirSync(join(dir, 'a é'))
  const result = await shell.run(
    String.raw`cd 'a é' && export A='x\\y "中"' && echo "$TASKWARDEN_SCRIPT$TASKWARDEN_LINE."`,
    stdout,
  )
  expect([result.exitCode, result.output, shell.cwd, shell.env.A, warnings]).toEqual([
    0,
    '.\n',
    join(dir, 'a é'),
    String.raw`x\\y "中"`,
    [],
  ])
})

test('Git Bash keeps variables, functions, aliases, arrays and the last status', FORKS, async () => {
  const { say } = await openShell({ shell: 'bash' })
  await say('f() { echo "f $1"; }; alias g=f; list=(a b); export A=c; false')
  expect(await say('g "$? ${list[1]} $A"')).toBe('f 1 b c\n')
})

test("a stop reaches MSYS's children", FORKS, async () => {
  const { supervisor, shell } = await openShell({ shell: 'bash' })
  const { taskId } = await shell.spawn(
    'while ((SECONDS < 60)); do :; done & read pid </proc/$!/winpid; echo "pid $pid"; wait',
  )
  const pid = Number((await supervisor.waitForOutput(taskId, /pid \d+/)).line.slice(4))
  expect(await supervisor.stop(taskId)).toMatchObject({ cleanup: 'confirmed' })
  expect(isAlive(pid)).toBe(false)
})

test('the tools use Git Bash, and tell the model', async () => {
  const [run] = await createShellTools(supervise(), { env: withGit() })
  expect(run.description).toContain('Git Bash on Windows')
  expect((await run.execute({ command: 'echo 42 $BASH_VERSION' })).text).toMatch(/^42 \d/m)
})

test('without Git they use PowerShell', async () => {
  const PATH = process.env.PATH.split(delimiter)
    .filter((folder) => !/git|mingw|msys/i.test(folder))
    .join(delimiter)
  const [run] = await createShellTools(supervise(), { env: { PATH, ProgramFiles: tempDir() } })
  expect(run.description).toContain('PowerShell on Windows')
  expect((await run.execute({ command: '6 * 7' })).text).toMatch(/^42$/m)
})
