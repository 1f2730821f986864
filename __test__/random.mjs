export function seeded(seed) {
  let state = seed
  const next = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32
  const pick = (choices) => choices[Math.floor(next() * choices.length)]
  return {
    pick,
    chance: (share) => next() < share,
    maybe: (chance, value) => (next() < chance ? value : undefined),
    fork: () => seeded(Math.imul(next() * 2 ** 32, 2654435761)),
    next,
  }
}
