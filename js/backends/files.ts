/** The file operations of a sandbox session. Each takes an absolute path. */

import { createReadStream, promises as fs, type Stats } from 'node:fs'
import { dirname } from 'node:path'
import { Readable } from 'node:stream'
import { fieldOf } from '../errors'
import type { ProgramOptions, Supervisor } from '../index'

export type FileType = 'file' | 'directory' | 'other'
type Content = Uint8Array | AsyncIterable<Uint8Array>

/** `null` stands for a path that does not exist. */
export interface Files {
  stat(path: string, signal?: AbortSignal): Promise<{ type: FileType; size: number } | null>
  /** For a path that `stat` has found to be a file. */
  read(path: string, signal?: AbortSignal): Promise<Readable>
  write(path: string, content: Content, signal?: AbortSignal): Promise<void>
  /** For a path that `stat` has found to be a directory. */
  list(path: string, signal?: AbortSignal): Promise<{ name: string; type: FileType | 'symlink' }[]>
  delete(path: string, signal?: AbortSignal): Promise<boolean>
}

const typeOf = (entry: Pick<Stats, 'isFile' | 'isDirectory'>): FileType =>
  entry.isFile() ? 'file' : entry.isDirectory() ? 'directory' : 'other'

function ifMissing<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (fieldOf(error, 'code') === 'ENOENT' || fieldOf(error, 'code') === 'ENOTDIR') return value
    throw error
  }
}

export const hostFiles: Files = {
  stat: (path) => fs.stat(path).then((found) => ({ type: typeOf(found), size: found.size }), ifMissing(null)),
  read: async (path, signal) => createReadStream(path, { signal }),
  async write(path, content, signal) {
    await fs.mkdir(dirname(path), { recursive: true })
    await fs.writeFile(path, content, { signal })
  },
  async list(path) {
    const entries = await fs.readdir(path, { withFileTypes: true })
    return entries.map((entry) => ({ name: entry.name, type: entry.isSymbolicLink() ? 'symlink' : typeOf(entry) }))
  },
  delete: (path) => fs.unlink(path).then(() => true, ifMissing(false)),
}

const TYPE_OF =
  'type_of() { if [ -f "$1" ]; then printf file; elif [ -d "$1" ]; then printf directory; else printf other; fi; }; '

/** The same through `sh` inside the user's sandbox, which the host's own file calls would go around. */
export function wrappedFiles(supervisor: Supervisor, options: ProgramOptions): Files {
  async function sh(script: string, path: string, signal?: AbortSignal, input?: Uint8Array): Promise<Buffer> {
    const result = await supervisor.exec(['/bin/sh', '-c', script, 'sh', path], {
      ...options,
      signal,
      input,
      encoding: 'buffer',
    })
    signal?.throwIfAborted()
    if (result.status !== 'completed') throw new Error(result.stopReason ?? result.stderr.toString().trim())
    return result.stdout
  }
  return {
    async stat(path, signal) {
      const script = `${TYPE_OF} [ -e "$1" ] || exit 0; type_of "$1"; [ ! -f "$1" ] || { printf ' '; wc -c <"$1"; }`
      const [type, size = 0] = String(await sh(script, path, signal)).split(/\s+/)
      return type ? { type: type as FileType, size: Number(size) } : null
    },
    read: async (path, signal) => Readable.from([await sh('cat -- "$1"', path, signal)], { objectMode: false }),
    async write(path, content, signal) {
      const bytes = content instanceof Uint8Array ? content : Buffer.concat(await Readable.from(content).toArray())
      await sh('mkdir -p -- "${1%/*}/" && cat >"$1"', path, signal, bytes)
    },
    async list(path, signal) {
      const each =
        'if [ -L "$name" ]; then printf symlink; elif [ -e "$name" ]; then type_of "./$name"; else continue; fi'
      const script = `${TYPE_OF} cd -- "$1" && for name in * .[!.]* ..?*; do ${each}; printf '/%s\\0' "$name"; done`
      const entries = String(await sh(script, path, signal))
        .split('\0')
        .slice(0, -1)
      return entries.map((entry) => entry.split('/')).map(([type, name = '']) => ({ name, type: type as FileType }))
    },
    delete: async (path, signal) =>
      (await sh('[ -e "$1" ] || [ -L "$1" ] || exit 0; rm -f -- "$1" && echo yes', path, signal)).length > 0,
  }
}
