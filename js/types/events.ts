import type { OutputChunk } from './output'
import type { TaskInfo } from './task'

/** For each task the order is `start`, its `output`, one `end`, and then the promises that waited. */
export interface SupervisorEvents {
  start: [task: TaskInfo]
  /** Can come after `end`, from leftovers. */
  output: [chunk: OutputChunk]
  detach: [task: TaskInfo]
  end: [task: TaskInfo]
  /** The task's `cleanup` has changed since its `end`. */
  cleanup: [task: TaskInfo]
  /** Something went wrong that stops no task, such as a full disk or a listener that threw. */
  warning: [error: Error, taskId: string | undefined]
}
