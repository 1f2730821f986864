/** `target` with some methods replaced. The rest pass through, whatever a later SDK adds. */
export function override<T extends object>(target: T, methods: Partial<T>): T {
  const proxy = new Proxy(target, {
    get(_, key) {
      if (Object.hasOwn(methods, key)) return methods[key as keyof T]
      const member: unknown = Reflect.get(target, key)
      if (typeof member !== 'function' || key === 'constructor') return member
      return (...values: unknown[]): unknown => {
        const result: unknown = member.apply(target, values)
        // A chained call must not get past the replacements.
        return result === target ? proxy : result
      }
    },
  })
  return proxy
}
