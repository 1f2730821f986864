// Run by `npm version`: carries the version in package.json over to npm/ and to Cargo.

import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { formatJson, mainManifest, platformManifest, targets } from './platforms.mjs'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

for (const target of Object.keys(targets)) {
  mkdirSync(`npm/${target}`, { recursive: true })
  writeFileSync(`npm/${target}/package.json`, formatJson(platformManifest(target)))
}

const workspaceVersion = /(?<=\[workspace\.package\]\nversion = ")[^"]+/
writeFileSync('Cargo.toml', readFileSync('Cargo.toml', 'utf8').replace(workspaceVersion, mainManifest.version))
execFileSync('cargo', ['update', '--workspace'], { stdio: 'inherit' })
