interface Watch {
  readonly reactions: Set<() => void>
  readonly listener: () => void
}

/** One listener for each signal, however many tasks share it: Node warns of a leak at eleven. */
const watches = new WeakMap<AbortSignal, Watch>()

/** Calls `react` when `signal` fires, or now if it has. Returns the way to stop watching. */
export function onAbort(signal: AbortSignal, react: () => void): () => void {
  if (signal.aborted) {
    react()
    return () => {}
  }
  const { reactions, listener } = watches.get(signal) ?? watch(signal)
  reactions.add(react)
  return () => {
    if (!reactions.delete(react) || reactions.size > 0) return
    signal.removeEventListener('abort', listener)
    watches.delete(signal)
  }
}

function watch(signal: AbortSignal): Watch {
  const reactions = new Set<() => void>()
  const listener = (): void => {
    for (const react of reactions) react()
  }
  signal.addEventListener('abort', listener)
  watches.set(signal, { reactions, listener })
  return { reactions, listener }
}
