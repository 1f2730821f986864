import { expect, test } from 'vitest'
import { isLinux, node, sleepers, startHost, supervise } from '../helpers'
import { converse, numbers } from '../output/helpers'

const pty = true

test('all three streams are one controlling terminal, of the size that was asked', async () => {
  const command = 'test -t 0 && test -t 1 && test -t 2 && stty size </dev/tty >&2'
  const supervisor = supervise()
  expect((await supervisor.run(command, { pty })).output).toBe('24 80\n')
  expect((await supervisor.run(command, { pty: { cols: 132, rows: 50 } })).output).toBe('50 132\n')
})

test('no output is lost at the exit', async () => {
  const { output } = await supervise().run('seq 50000', { pty, read: { maxBytes: Infinity } })
  expect(output === numbers(50_000)).toBe(true)
})

test('a resize reaches the program, the screen and the plain text', async () => {
  const supervisor = supervise()
  const script = String.raw`
    process.stdout.on('resize', () => process.stdout.write('x'.repeat(100) + '\r' + process.stdout.columns + ' wide\n'))
    console.log('ready')
    setTimeout(() => {}, 60_000)`
  const task = await converse(supervisor, node(script), { pty })
  await task.until('ready')
  supervisor.resize(task.taskId, { cols: 120, rows: 10 })
  const line = '120 wide'.padEnd(100, 'x')
  expect((await task.until('wide')).trim()).toBe(line)
  expect(await supervisor.screen(task.taskId)).toBe(`ready\n${line}`)
})

test('the screen is what the terminal shows, also after the end', async () => {
  const supervisor = supervise()
  const command = String.raw`seq 9; printf '\033[2J\033[2;3Hmiddle\033[Htop'`
  const { taskId } = await supervisor.run(command, { pty: { cols: 20, rows: 4 } })
  expect(await supervisor.screen(taskId)).toBe('top\n  middle')
})

test('a task on pipes has no screen to show or resize', async () => {
  const supervisor = supervise()
  const { taskId } = await supervisor.run('true')
  await expect(supervisor.screen(taskId)).rejects.toThrow('pty')
  expect(() => supervisor.resize(taskId, { cols: 1, rows: 1 })).toThrow('pty')
})

test('Ctrl-C interrupts', async () => {
  const task = await converse(supervise(), node('console.log("ready"); setTimeout(() => {}, 60_000)'), { pty })
  await task.until('ready')
  await task.type('\x03')
  expect(await task.end()).toMatchObject({ status: 'failed', signal: 'SIGINT' })
})

test('Ctrl-D, `endInput` and `input` end what is typed', async () => {
  const supervisor = supervise()
  const counted = { status: 'completed', text: expect.stringMatching(/\b4\n$/) }
  const typed = await converse(supervisor, 'wc -c', { pty })
  await typed.type('abc\r\x04')
  expect(await typed.end()).toMatchObject(counted)
  const ended = await converse(supervisor, 'wc -c', { pty })
  await ended.type('abc ')
  supervisor.endInput(ended.taskId)
  expect(await ended.end()).toMatchObject(counted)
  expect(await (await converse(supervisor, 'wc -c', { pty, input: 'abc\n' })).end()).toMatchObject(counted)
})

test('a program that asks where the cursor is gets an answer', async () => {
  const script = String.raw`
    process.stdin.setRawMode(true).once('data', (answer) => {
      console.log(JSON.stringify(String(answer)))
      process.exit()
    })
    process.stdout.write('\nat \x1b[6n')`
  const { output } = await supervise().run(node(script), { pty, timeoutMs: 30_000 })
  expect(output).toBe('\nat "\\u001b[2;4R"\n')
})

test('the deadline and the cap apply', async () => {
  const supervisor = supervise()
  expect(await supervisor.run('sleep 60', { pty, timeoutMs: 50 })).toMatchObject({ status: 'timed_out' })
  const flood = await supervisor.run('yes', { pty, maxOutputBytes: 100_000 })
  expect(flood).toMatchObject({ status: 'killed', stopCause: 'output-limit', cursor: 100_000 })
})

test('a stop reaches the jobs of an interactive shell', async () => {
  const supervisor = supervise({ killGracePeriodMs: 100 })
  const { S, started, alive } = sleepers()
  const task = await converse(supervisor, ['sh', '-i'], { pty })
  await task.type(`nohup ${S} >/dev/null 2>&1 &\r${S}\r`)
  await started(2)
  expect(await supervisor.stop(task.taskId)).toMatchObject({ status: 'killed', cleanup: 'confirmed' })
  expect(alive()).toEqual([])
})

test('500 starts and stops leave no terminal or descriptor', { timeout: 180_000 }, async () => {
  const host = startHost(
    async ({ Supervisor }, seesKeepers) => {
      const { readdirSync, readlinkSync } = require('node:fs')
      const supervisor = new Supervisor()
      const cycle = async (index) => {
        if (index % 2) return supervisor.run(['echo', 'hi'], { pty: true })
        return supervisor.stop((await supervisor.spawn(['sleep', '60'], { pty: true })).taskId)
      }
      const orElse = (fallback, look) => {
        try {
          return look()
        } catch {
          return fallback
        }
      }
      const terminalsOf = (pid) =>
        orElse([], () => readdirSync(`/proc/${pid}/fd`))
          .map((fd) => orElse('', () => readlinkSync(`/proc/${pid}/fd/${fd}`)))
          .filter((path) => /^\/dev\/pt(s|mx)/.test(path))
      const keepers = () =>
        readdirSync('/proc/self/task').flatMap((thread) =>
          orElse(
            [],
            () => require('node:fs').readFileSync(`/proc/self/task/${thread}/children`, 'utf8').match(/\d+/g) ?? [],
          ),
        )

      await cycle(0)
      const before = readdirSync('/dev/fd').length
      for (let index = 0; index < 500; index++) await cycle(index)
      await supervisor.close()
      say({
        grown: readdirSync('/dev/fd').length - before,
        terminals: seesKeepers ? ['self', ...keepers()].flatMap(terminalsOf) : [],
      })
    },
    [isLinux],
  )
  const { grown, terminals } = await host.next()
  expect(terminals).toEqual([])
  // Each of the few spare keepers holds a socket.
  expect(grown).toBeLessThanOrEqual(4)
})
