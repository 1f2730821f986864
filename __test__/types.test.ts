import { join } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { fixture, root } from './helpers'

test('a strict program can add its own kind of task, and extend ours', () => {
  const program = ts.createProgram([fixture('own-kind.mts')], {
    strict: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Node16,
    typeRoots: [join(root, 'node_modules/@types')],
    types: ['node'],
    skipLibCheck: true,
  })
  const errors = ts
    .getPreEmitDiagnostics(program)
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))
  expect(errors).toEqual([])
})
