/** Searches a batch of lines, each of which ends at the cursor with the same index. */
export function firstMatch(
  pattern: string | RegExp,
): (text: string, cursors: number[]) => { line: string; cursor: number } | undefined {
  // `search` neither reads nor moves the `lastIndex` of a global or sticky pattern.
  const matches = (line: string): boolean =>
    typeof pattern === 'string' ? line.includes(pattern) : line.search(pattern) >= 0
  return (text, cursors) => {
    const lines = text.split('\n')
    for (const [index, cursor] of cursors.entries()) {
      const line = lines[index] ?? ''
      if (matches(line)) return { line, cursor }
    }
    return undefined
  }
}
