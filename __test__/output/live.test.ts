import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { node, supervise, tempDir } from '../helpers'

const textOf = (chunks, stream) => chunks.flatMap((chunk) => (chunk.stream === stream ? chunk.text : [])).join('')

test('listeners get whole characters of each stream, in batches, before the result', async () => {
  const script = String.raw`
    for (const byte of Buffer.from('\x1b[1m中😀'.repeat(2000))) fs.writeSync(1, Buffer.of(byte))
    fs.writeSync(2, 'é')`
  const chunks = []
  await supervise().run(node(script), { onOutput: (chunk) => chunks.push(chunk) })
  expect(textOf(chunks, 'stdout')).toBe('\x1b[1m中😀'.repeat(2000))
  expect(textOf(chunks, 'stderr')).toBe('é')
  expect(chunks.length).toBeLessThan(2000)
  expect(chunks.filter((chunk) => chunk.skippedBytes > 0)).toEqual([])
})

test('live text is decoded, and an unfinished last character still arrives', async () => {
  const chunks = []
  const command = node('fs.writeSync(1, Buffer.of(0xc4, 0xe3, 0xba))')
  await supervise().run(command, { encoding: 'gbk', onOutput: (chunk) => chunks.push(chunk) })
  expect(textOf(chunks, 'stdout')).toBe('你\ufffd')
})

test('a listener that falls behind is told how much it missed, and `read` has it all', async () => {
  const supervisor = supervise()
  const done = join(tempDir(), 'done')
  const script = `process.stdout.write('x'.repeat(12e6), () => fs.writeFileSync(process.argv[1], ''))`
  let [heard, missed] = [0, 0]
  const pause = new Int32Array(new SharedArrayBuffer(4))
  const onOutput = ({ text, skippedBytes }) => {
    for (const limit = Date.now() + 30_000; !existsSync(done) && Date.now() < limit; ) Atomics.wait(pause, 0, 0, 5)
    heard += text.length
    missed += skippedBytes
  }
  const { taskId } = await supervisor.run(node(script, done), { onOutput })
  expect(missed).toBeGreaterThan(0)
  expect(heard + missed).toBe(12e6)
  expect((await supervisor.readOutput(taskId)).length).toBe(12e6)
})
