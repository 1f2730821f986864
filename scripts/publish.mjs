// Publishes the tarballs in release/. After a failure, running it again publishes the rest.

import { execFileSync, spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { mainManifest, platformManifest, targets } from './platforms.mjs'

process.chdir(fileURLToPath(new URL('../release', import.meta.url)))

// The main package goes last, so that nobody can install it before its binaries exist.
for (const { name, version } of [...Object.keys(targets).map(platformManifest), mainManifest]) {
  if (spawnSync('npm', ['view', `${name}@${version}`, 'version'], { encoding: 'utf8' }).stdout.trim() === version) {
    console.log(`${name}@${version} is already published`)
    continue
  }
  const tarball = `./${name.replace('@', '').replace('/', '-')}-${version}.tgz`
  execFileSync('npm', ['publish', tarball, '--tag', version.includes('-') ? 'next' : 'latest'], { stdio: 'inherit' })
}
