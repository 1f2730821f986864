/** The addon holds no JavaScript object strongly, so those with work under way are held here. */
const pinned = new Set<object>()

export function pin(owner: object, hasWork: boolean): void {
  if (hasWork) pinned.add(owner)
  else pinned.delete(owner)
}
