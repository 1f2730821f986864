export const ABORTED_BY_USER = 'Aborted by the user'

/** A registered symbol, so that two copies of the package know each other's cancellations. */
const BY_USER = Symbol.for('taskwarden.userCancellation')

export function abortError(message: string): Error {
  return Object.assign(new Error(message), { name: 'AbortError' })
}

/** An `AbortError` that says "Aborted by the user", to pass to `AbortController.abort`. */
export function userCancellationReason(): Error {
  return Object.defineProperty(abortError(ABORTED_BY_USER), BY_USER, { value: true })
}

/** Whether `value` came from `userCancellationReason`. */
export function isUserCancellation(value: unknown): boolean {
  return typeof value === 'object' && value !== null && BY_USER in value
}
