import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { onTestFinished } from 'vitest'

const END = '\x01end'

/** What belongs to one command of a `Shell`, as docs/shells.md lists it, is undone after each statement. */
const DIALECTS = {
  bash: { flags: ['--norc', '-s'], own: '\\builtin', start: 'shopt -s expand_aliases', options: '+eu +o pipefail' },
  zsh: { flags: ['-f', '-s'], own: '\\builtin', start: ':', options: '+eu +o pipefail' },
  dash: { flags: ['-s'], own: '\\command', start: ':', options: '+eu' },
}

/** One shell process that takes statement after statement, as at a prompt. */
export function liveShell(dialect, { cwd, env }) {
  const { flags, own, start, options } = DIALECTS[dialect]
  const child = spawn(dialect, flags, { cwd, env, stdio: ['pipe', 'pipe', 'pipe', 'pipe'] })
  const closed = once(child, 'close')
  const close = async () => void (child.kill('SIGKILL'), await closed)
  onTestFinished(close)
  const seen = { stdout: '', stderr: '' }
  let wake
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => ((seen[stream] += text), wake?.()))
  }
  for (const input of [child.stdin, child.stdio[3]]) input.on('error', () => {})
  child.stdin.write(`${start}\n`)
  let status = 0

  return {
    close,
    /** `hasExited` says that the statement has ended the shell. */
    async run(statement) {
      child.stdio[3].write(`${statement}\n`)
      const lines = [
        `IFS= ${own} read -r __statement <&3`,
        `(${own} exit ${status}); ${own} eval "$__statement" </dev/null 3<&-`,
        `${own} printf '${END}%s\\n' $?; ${own} set ${options}; ${own} trap - EXIT USR1; ${own} printf '${END}' >&2`,
      ]
      child.stdin.write(`${lines.join('\n')}\n`)
      const isDone = () => seen.stderr.endsWith(END) && seen.stdout.includes(END)
      const answered = new Promise((resolve) => (wake = () => isDone() && resolve([])))
      const [exitCode] = await Promise.race([answered, closed])
      const [stdout, printed] = seen.stdout.split(END)
      const stderr = seen.stderr.replace(END, '')
      ;[seen.stdout, seen.stderr, status] = ['', '', exitCode ?? Number(printed)]
      return { stdout, stderr, exitCode: status, hasExited: exitCode !== undefined }
    },
  }
}
