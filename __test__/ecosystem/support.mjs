import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Supervisor } from 'taskwarden'
import ts from 'typescript'

export function supervise(t) {
  const supervisor = new Supervisor({ killGracePeriodMs: 300 })
  t.after(() => supervisor.close())
  return supervisor
}

/** A variable for a tree of our own, by which its live processes are found. */
export function mark() {
  const env = { TEST_MARK: randomUUID() }
  const isMarked = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').includes(env.TEST_MARK)
    } catch {
      return false
    }
  }
  return { env, pids: () => readdirSync('/proc').map(Number).filter(isMarked) }
}

export async function until(condition) {
  for (const deadline = Date.now() + 30_000; !condition(); await sleep(20))
    assert.ok(Date.now() < deadline, `Never: ${condition}`)
}

/** Type-checks and runs a named example of the docs. `given` are its globals, which `before` declares. */
export async function example(page, name, { before = '', after = '', given }) {
  const text = readFileSync(join(import.meta.dirname, '../../docs', page), 'utf8')
  const [, code] = text.match(new RegExp(`^\`\`\`ts ${name}\n(.*?)^\`\`\``, 'ms'))
  const source = `declare const supervisor: import('taskwarden').Supervisor\n${before}\n${code}\n${after}`
  const folder = join(import.meta.dirname, 'node_modules/.examples')
  const file = join(folder, randomUUID())
  mkdirSync(folder, { recursive: true })
  writeFileSync(`${file}.mts`, source)
  const options = {
    strict: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    types: ['node'],
    skipLibCheck: true,
  }
  const errors = ts.getPreEmitDiagnostics(ts.createProgram([`${file}.mts`], options))
  assert.deepEqual(
    errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    [],
  )
  writeFileSync(
    `${file}.mjs`,
    ts.transpileModule(source, { compilerOptions: { target: 'es2022', module: 'es2022' } }).outputText,
  )
  Object.assign(globalThis, given)
  return import(`${file}.mjs`)
}
