/** `follow`: an async iterator that asks Rust for output only when its consumer asks for more. */

import type { Stream } from '../types/output'
import { onAbort } from './abort'
import * as argument from './arguments'
import type { HandleId } from './boundary'
import type { Channel } from './channel'
import * as check from './check'

export type FollowedChunk = ({ text: string } | { bytes: Buffer }) & {
  stream: Stream
  cursor: number
  omittedBytes: number
}

/** Closes the follower of an iterator that was dropped without being finished. */
const abandoned = new FinalizationRegistry<() => void>((close) => close())

export function follow(channel: Channel, taskId: unknown, options: unknown): AsyncIterableIterator<FollowedChunk> {
  const stop = new AbortController()
  const left = Symbol('left')

  async function* read(): AsyncGenerator<FollowedChunk, void> {
    const { signal, ...given } = argument.followOptions(options, 'options')
    const request = { taskId: check.string(taskId, 'taskId'), options: given }
    if (signal?.aborted) throw signal.reason
    const id = channel.send('follow', request)
    if (id === null) return
    const close = closer(channel, id, signal, stop)
    abandoned.register(chunks, close, chunks)
    try {
      for (let isDone = false; !isDone; ) {
        const [answer, payload] = await channel.request('followNext', id, { signal: stop.signal })
        let start = 0
        for (const { length, ...chunk } of answer.chunks) {
          const bytes = (payload as Buffer).subarray(start, start + length)
          start += length
          yield given.format === 'bytes' ? { bytes, ...chunk } : { text: bytes.toString(), ...chunk }
          stop.signal.throwIfAborted()
        }
        isDone = answer.isDone
      }
    } catch (error) {
      if (error !== left) throw error
    } finally {
      abandoned.unregister(chunks)
      close()
    }
  }

  const chunks: AsyncGenerator<FollowedChunk, void> = read()
  const iterator: AsyncIterableIterator<FollowedChunk> = {
    next: () => chunks.next(),
    // A generator's own `return` would wait behind a `next`, and so for the task's next output.
    return() {
      stop.abort(left)
      return chunks.return()
    },
    [Symbol.asyncIterator]: () => iterator,
  }
  return iterator
}

/** Apart from the iterator, which could not be collected while this referred to it. */
function closer(channel: Channel, id: HandleId, signal: AbortSignal | undefined, stop: AbortController): () => void {
  const stopWatching =
    signal &&
    onAbort(signal, () => {
      stop.abort(signal.reason)
      channel.send('unfollow', id)
    })
  return () => {
    stopWatching?.()
    channel.send('unfollow', id)
  }
}
