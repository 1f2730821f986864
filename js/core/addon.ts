import { join } from 'node:path'
import { messageOf, SupervisorError } from '../errors'
import type { Addon } from './protocol'

export interface Native {
  addon: Addon
  keeperPath: string
}

let loaded: Native | undefined

/** Loads the addon on first use, so that importing the package can never fail. */
export function native(): Native {
  const folder = join(__dirname, '..', '..', 'native')
  try {
    loaded ??= { addon: require(join(folder, 'taskwarden.node')), keeperPath: join(folder, 'taskwarden-keeper') }
  } catch (cause) {
    throw new SupervisorError(`Cannot load the addon: ${messageOf(cause)}`, { code: 'NATIVE_UNAVAILABLE', cause })
  }
  return loaded
}
