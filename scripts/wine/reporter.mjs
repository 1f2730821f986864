// A vitest reporter that notes each result at once, so that run.mjs still has it after a crash of Wine.

import { appendFileSync } from 'node:fs'
import { relative } from 'node:path'

const note = (kind, { project, moduleId }, name = '') =>
  appendFileSync(
    process.env.TEST_PROGRESS,
    `${kind} ${project.name} ${relative('.', moduleId).replaceAll('\\', '/')}${name}\n`,
  )

export default class {
  onTestRunStart(specifications) {
    for (const specification of specifications) note('planned', specification)
  }

  onTestCaseResult(test) {
    if (test.result().state === 'failed') note('failed', test.module, ` > ${test.fullName}`)
  }

  onTestModuleEnd(module) {
    note(module.state() === 'failed' ? 'failed' : 'finished', module)
  }
}
