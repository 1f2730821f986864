/** The systems that have a prebuilt addon, under the names that `vsce package --target` uses. */

import { readFileSync } from 'node:fs'
import table from './targets.json'

export const TARGETS: readonly string[] = Object.keys(table)

/** Not always one of `TARGETS`. */
export function hostTarget(): string {
  const system = process.platform === 'linux' && usesMusl() ? 'alpine' : process.platform
  return `${system}-${process.arch}`
}

/**
 * Asks what this process has loaded, since a machine can have both C libraries. musl is
 * `ld-musl-ARCH.so.1` on Alpine and a bare `libc.so` elsewhere; glibc's name has a version.
 */
function usesMusl(): boolean {
  try {
    return /\/(ld-musl-[^/\n]+|libc\.so)( \(deleted\))?$/m.test(readFileSync('/proc/self/maps', 'latin1'))
  } catch {
    return false
  }
}
