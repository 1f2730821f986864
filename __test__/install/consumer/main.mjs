import { Supervisor, SupervisorError } from 'taskwarden'
import smoke from './smoke.cjs'

await smoke({ Supervisor, SupervisorError })
