import { execFile, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { isLinux, node, root, startHost, supervise, tempDir } from '../helpers'

test('child_process works beside it', async () => {
  const supervisor = supervise()
  const ours = Array.from({ length: 8 }, (_, code) => supervisor.run(`exit ${code}`))
  const theirs = Array.from({ length: 4 }, (_, index) => promisify(execFile)(process.execPath, ['-p', `'${index}'`]))
  expect(spawnSync(process.execPath, ['-e', 'process.exit(7)']).status).toBe(7)
  expect((await Promise.all(ours)).map((result) => result.exitCode)).toEqual([0, 1, 2, 3, 4, 5, 6, 7])
  expect((await Promise.all(theirs)).map(({ stdout }) => stdout.trim())).toEqual(['0', '1', '2', '3'])
})

test('an idle host exits by itself, without close', async () => {
  const main = async ({ Supervisor, FunctionTask }, stateDir) => {
    const supervisor = new Supervisor({ stateDir, timeoutMs: 100_000 }).on('output', () => {})
    supervisor.registerTask(new FunctionTask('holds nothing open', () => new Promise(() => {})))
    say((await supervisor.run('echo hi')).output)
  }
  const host = startHost(main, [tempDir()])
  expect([await host.next(), await host.exited]).toEqual(['hi\n', { code: 0, signal: null, stderr: '' }])
})

test('a running command keeps the host alive, even when the supervisor has been dropped', async () => {
  const main = ({ Supervisor }, command) => {
    new Supervisor()
      .on('end', ({ status }) => say(status))
      .spawn(command)
      .then(() => setImmediate(gc))
  }
  const host = startHost(main, [node('setTimeout(() => {}, 300)')], { nodeOptions: ['--expose-gc'] })
  expect([await host.next(), (await host.exited).code]).toEqual(['completed', 0])
})

test('so does a caller that waits', async () => {
  const host = startHost(async ({ Supervisor, FunctionTask }) => {
    const supervisor = new Supervisor({ killGracePeriodMs: 50 })
    const taskId = supervisor.registerTask(new FunctionTask('stuck', () => new Promise(() => {})))
    say((await supervisor.wait(taskId, 100)).status)
    say((await supervisor.stop(taskId)).cleanup)
  })
  expect(await host.rest()).toEqual(['running', 'unconfirmed'])
})

test('a supervisor that has been dropped is collected', async () => {
  const main = async ({ Supervisor }) => {
    const dropped = new WeakRef(new Supervisor())
    await dropped.deref().run('exit 0')
    for (let tries = 0; tries < 100 && dropped.deref(); tries++) {
      await new Promise((resolve) => setTimeout(resolve, 10))
      gc()
    }
    say(dropped.deref() === undefined)
  }
  expect(await startHost(main, [], { nodeOptions: ['--expose-gc'] }).next()).toBe(true)
})

test('workers load it, use their own environment, and unload it, again and again', async () => {
  const main = async (_, root) => {
    const { Worker } = require('node:worker_threads')
    const script = `
      const { parentPort, workerData } = require('node:worker_threads')
      new (require(workerData).Supervisor)().run([process.execPath, '-p', 'process.env.WHO'])
        .then(({ output }) => parentPort.postMessage(output))`
    const work = async (WHO) => {
      const worker = new Worker(script, { eval: true, workerData: root, env: { ...process.env, WHO } })
      await require('node:events').once(worker.on('message', say), 'exit')
    }
    await work('a')
    await Promise.all([work('b'), work('b')])
    await work('c')
  }
  const host = startHost(main, [root])
  expect([await host.rest(), (await host.exited).code]).toEqual([['a\n', 'b\n', 'b\n', 'c\n'], 0])
})

test.runIf(isLinux)('the signal handlers and the environment of the host stay as they were', async () => {
  const host = startHost(async ({ Supervisor }) => {
    const signals = () =>
      require('node:fs')
        .readFileSync('/proc/self/status', 'utf8')
        .match(/^Sig(Blk|Ign).*/gm)
    // glibc installs its own handler for signal 33 with the first thread.
    const caught = () =>
      require('node:fs')
        .readFileSync('/proc/self/status', 'utf8')
        .match(/^SigCgt.*(.{8})$/m)[1]
    say([signals(), caught(), process.env])
    await new Supervisor().run('true', { env: { ADDED: '1' } })
    say([signals(), caught(), process.env])
  })
  expect(await host.next()).toEqual(await host.next())
})

test('TASKWARDEN_LOG traces each task in a span of its own', async () => {
  const main = ({ Supervisor }) => new Supervisor().run('exit 0', { taskId: 'traced' })
  const { stderr } = await startHost(main, [], { env: { TASKWARDEN_LOG: 'debug' } }).exited
  expect(stderr).toMatch(/task\{id="traced"\}.*ended/)
})

test('named imports work from ESM', () => {
  const script = `import { Supervisor, SupervisorError } from 'taskwarden'; console.log(Supervisor.name, SupervisorError.name)`
  const { stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script], { cwd: root, encoding: 'utf8' })
  expect(stdout.trim()).toBe('Supervisor SupervisorError')
})

test('a save that brings no news does not keep the host alive', async () => {
  const main = async ({ Supervisor }, stateDir) => {
    globalThis.supervisor = new Supervisor({ stateDir })
    await supervisor.run('echo hi', { taskId: 'kept' })
    setTimeout(() => supervisor.persistOutput('kept'), 20)
  }
  const stateDir = tempDir()
  expect((await startHost(main, [stateDir]).exited).code).toBe(0)
  expect(readFileSync(join(stateDir, 'tasks', 'kept', 'output.log'), 'utf8').trim()).toBe('hi')
})
