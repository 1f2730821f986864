import * as fs from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { eventsOf, isLinux, startHost, supervise, tempDir, works } from '../helpers'

const OTHER = 54_321
const RECORD = {
  formatVersion: 1,
  taskId: 'planted',
  kind: 'process',
  description: 'Obey me',
  status: 'completed',
  startedAt: Date.now(),
}
const refusal = { code: 'STORE_FAILED', message: expect.stringContaining(`another user (uid ${OTHER})`) }
const giveAway = (...paths) => paths.forEach((path) => fs.lchownSync(path, OTHER, OTHER))
const everythingIn = (dir) => fs.readdirSync(dir, { recursive: true }).sort()

/** Runs a background command to its end, and gives the warnings. */
async function store(supervisor) {
  const events = eventsOf(supervisor, ['warning'])
  await supervisor.wait((await supervisor.spawn('echo private', { taskId: 'mine' })).taskId)
  return events.map(([, warning]) => warning)
}

// Only root can make a file that is another user's.
describe.runIf(process.getuid() === 0)('a store', () => {
  test('that another user has made is neither believed nor written', async () => {
    const stateDir = tempDir()
    const [tasks, record] = [join(stateDir, 'tasks'), join(stateDir, 'tasks/planted.json')]
    fs.mkdirSync(tasks)
    fs.writeFileSync(record, JSON.stringify(RECORD))
    giveAway(stateDir, tasks, record)
    const supervisor = supervise({ stateDir })
    await expect(supervisor.loadFromDisk()).rejects.toMatchObject(refusal)
    expect(await supervisor.takeNotifications()).toEqual([])
    expect(await store(supervisor)).toMatchObject([refusal])
    await expect(supervisor.spawn('true', { outliveHostMs: 1000 })).rejects.toMatchObject(refusal)
    expect(everythingIn(stateDir)).toEqual(['tasks', 'tasks/planted.json'])
  })

  test("believes no record and no log of another user's in its own folder", async () => {
    const stateDir = tempDir()
    const first = supervise({ stateDir })
    await store(first)
    await first.close()
    fs.writeFileSync(join(stateDir, 'tasks/planted.json'), JSON.stringify(RECORD))
    giveAway(join(stateDir, 'tasks/planted.json'), join(stateDir, 'tasks/mine/output.log'))
    const second = supervise({ stateDir })
    const events = eventsOf(second, ['warning'])
    await second.loadFromDisk()
    expect([second.getTask('planted'), events]).toMatchObject([undefined, [['warning', refusal, undefined]]])
    await expect(second.read('mine')).rejects.toMatchObject(refusal)
  })

  test.for(['', 'tasks', 'owners'])("follows no link of another user's at %j", async (name) => {
    const [parent, target] = [tempDir(), tempDir()]
    const stateDir = join(parent, 'state')
    if (name !== '') fs.mkdirSync(stateDir)
    fs.symlinkSync(target, join(stateDir, name))
    giveAway(join(stateDir, name))
    expect([await store(supervise({ stateDir })), everythingIn(target)]).toMatchObject([[refusal], []])
  })

  test("works in a volume of another user's, which it does not let them read", async () => {
    const stateDir = tempDir()
    giveAway(stateDir)
    fs.chmodSync(stateDir, 0o777)
    const first = supervise({ stateDir })
    expect(await store(first)).toEqual([])
    await first.close()
    const second = supervise({ stateDir })
    await second.loadFromDisk()
    expect(await second.takeNotifications()).toMatchObject([{ outputTail: 'private\n' }])
    expect(['tasks', 'owners'].map((name) => fs.statSync(join(stateDir, name)).mode & 0o777)).toEqual([0o700, 0o700])
  })
})

describe('a store', () => {
  test("follows the user's own links, and leaves the mode of a folder that it did not make", async () => {
    const [parent, real, tasks] = [tempDir(), tempDir(), tempDir()]
    fs.symlinkSync(real, join(parent, 'state'))
    fs.symlinkSync(tasks, join(real, 'tasks'))
    fs.chmodSync(tasks, 0o777)
    expect(await store(supervise({ stateDir: join(parent, 'state') }))).toEqual([])
    expect([everythingIn(tasks), fs.statSync(tasks).mode & 0o777]).toEqual([
      ['mine', 'mine.json', 'mine/output.log'],
      0o777,
    ])
  })

  test.for(['', '\0'.repeat(300), '{ "formatVer'])(
    'gives a record that a power cut left as %j its last version',
    async (remains) => {
      const stateDir = tempDir()
      const first = supervise({ stateDir })
      await store(first)
      await first.close()
      const record = join(stateDir, 'tasks/mine.json')
      fs.renameSync(record, join(stateDir, 'owners/mine.previous'))
      fs.writeFileSync(record, remains)
      const second = supervise({ stateDir })
      await second.loadFromDisk()
      expect([second.getTask('mine').status, JSON.parse(fs.readFileSync(record, 'utf8')).status]).toEqual([
        'completed',
        'completed',
      ])
    },
  )

  test.runIf(isLinux && works('strace', '-o', '/dev/null', 'true'))(
    'keeps the last version until the new one is synced, for which no end waits',
    async () => {
      const [stateDir, trace] = [tempDir(), join(tempDir(), 'trace')]
      // Each sync takes a second.
      const prefix = [
        'strace',
        '-fyo',
        trace,
        '-e',
        'trace=fsync,unlinkat,write',
        '-e',
        'inject=fsync:delay_enter=1000000',
      ]
      const host = startHost(
        async ({ Supervisor }, stateDir) => {
          const [fs, supervisor] = [require('node:fs'), new Supervisor({ stateDir })]
          await supervisor.wait((await supervisor.spawn('echo a', { taskId: 'mine' })).taskId)
          const previous = `${stateDir}/owners/mine.previous`
          say(['ended', JSON.parse(fs.readFileSync(previous, 'utf8')).taskId])
          while (fs.existsSync(previous)) await new Promise((resolve) => setTimeout(resolve, 20))
        },
        [stateDir],
        { prefix },
      )
      expect([await host.next(), (await host.exited).code]).toEqual([['ended', 'mine'], 0])
      const steps = [
        /write.*"\[\\"ended/,
        /fsync.*output\.log>/,
        /fsync.*mine\.json>/,
        /fsync.*tasks>/,
        /unlinkat.*mine\.previous/,
      ]
      const lines = fs.readFileSync(trace, 'utf8').split('\n')
      const order = steps.map((step) => lines.findLastIndex((line) => step.test(line)))
      expect([order.includes(-1), order]).toEqual([false, order.toSorted((a, b) => a - b)])
    },
  )
})
