// Compiled as CommonJS, as an ES module and for a bundler. Never run.

import { FunctionTask, type RunResult, Supervisor, SupervisorError, type TaskInfo, type TaskInfoBase } from 'taskwarden'

declare module 'taskwarden' {
  interface TaskInfoByKind {
    question: TaskInfoBase & { kind: 'question'; asked: string }
  }
}

export function label(task: TaskInfo): string {
  if (task.kind === 'process') return task.command
  return task.kind === 'question' ? task.asked : task.description
}

export async function build(signal: AbortSignal): Promise<RunResult | undefined> {
  await using supervisor = new Supervisor({ maxRunningTasks: 4 })
  supervisor.on('end', (task) => console.log(label(task)))
  supervisor.registerTask(new FunctionTask('think', async (sink) => sink.appendOutput('done')))
  try {
    // @ts-expect-error A misspelt option must not compile.
    await supervisor.run('make', { timeout: 1 })
    return await supervisor.run(['make', 'all'], { timeoutMs: 60_000, signal })
  } catch (error) {
    if (error instanceof SupervisorError && error.code === 'NATIVE_UNAVAILABLE') return undefined
    throw error
  }
}
