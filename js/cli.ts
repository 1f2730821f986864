#!/usr/bin/env node

import { parseArgs } from 'node:util'
import { run } from './cli/run'
import { doctor } from './doctor'
import { messageOf } from './errors'
import { copyPackage } from './platform/copy'
import { TARGETS } from './platform/target'

const USAGE = `Usage: taskwarden doctor
       taskwarden run [--timeout 30s] [--grace 5s] [--max-memory 2G] -- PROGRAM ARG...
       taskwarden copy FOLDER [--target TARGET]

doctor tries each of taskwarden's guarantees on this machine, and exits with 1 if one fails.

run runs a program on its own streams. The program's whole tree goes when it exits, when this
process is signalled or killed, and when this process's parent dies.

copy copies taskwarden, with the addon and the keeper for one target, to FOLDER/node_modules/taskwarden.
A bundle in FOLDER that leaves taskwarden external finds it there.

TARGET is this machine's by default, or one of:
  ${TARGETS.join(' ')}`

async function main(): Promise<void> {
  if (process.argv[2] === 'run') return run(process.argv.slice(3))
  const { values, positionals } = parseArgs({
    options: { target: { type: 'string' }, help: { type: 'boolean', short: 'h' } },
    allowPositionals: true,
  })
  if (values.help) return console.log(USAGE)
  const [command, folder, ...rest] = positionals
  if (command === 'doctor' && positionals.length === 1 && values.target === undefined) {
    process.exitCode = (await doctor()) ? 0 : 1
    return
  }
  if (command !== 'copy' || !folder || rest.length > 0) throw new Error(USAGE)
  console.log(`Copied taskwarden to ${copyPackage(folder, values.target)}`)
}

main().catch((error: unknown) => {
  console.error(messageOf(error))
  process.exitCode = 1
})
