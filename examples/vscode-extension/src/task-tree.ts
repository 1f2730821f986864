import type { Supervisor, TaskInfo, TaskStatus } from 'taskwarden'
import * as vscode from 'vscode'

const LINES_SHOWN = 8
const REFRESH_MS = 200

const ICONS: Record<TaskStatus, string> = {
  running: 'play-circle',
  completed: 'pass',
  failed: 'error',
  timed_out: 'watch',
  killed: 'stop-circle',
  lost: 'debug-disconnect',
}

export class TaskRow extends vscode.TreeItem {
  readonly taskId: string

  constructor(task: TaskInfo) {
    super(task.description, vscode.TreeItemCollapsibleState.Expanded)
    this.id = this.taskId = task.taskId
    this.description = task.status
    this.iconPath = new vscode.ThemeIcon(ICONS[task.status])
    // A command that has exited can still have processes, as after `server &`.
    if (task.cleanup === 'pending') this.contextValue = 'stoppable'
  }
}

/** The tasks, newest first, each with its last lines of output below it. */
export class TaskTree implements vscode.TreeDataProvider<vscode.TreeItem>, vscode.Disposable {
  readonly #supervisor: Supervisor
  readonly #changed = new vscode.EventEmitter<void>()
  #refresh?: NodeJS.Timeout

  readonly onDidChangeTreeData = this.#changed.event

  constructor(supervisor: Supervisor) {
    this.#supervisor = supervisor
    for (const event of ['start', 'output', 'end', 'cleanup'] as const) supervisor.on(event, () => this.#refreshSoon())
  }

  getTreeItem(item: vscode.TreeItem): vscode.TreeItem {
    return item
  }

  async getChildren(parent?: vscode.TreeItem): Promise<vscode.TreeItem[]> {
    if (!(parent instanceof TaskRow))
      return this.#supervisor
        .list(false)
        .map((task) => new TaskRow(task))
        .reverse()
    const { text } = await this.#supervisor.read(parent.taskId, { keep: 'tail', maxBytes: 4096 })
    const lines = text.split('\n').filter((line) => line !== '')
    return lines.slice(-LINES_SHOWN).map((line) => new vscode.TreeItem(line))
  }

  dispose(): void {
    clearTimeout(this.#refresh)
    this.#changed.dispose()
  }

  /** However fast a task writes, the view is redrawn a few times a second. */
  #refreshSoon(): void {
    this.#refresh ??= setTimeout(() => {
      this.#refresh = undefined
      this.#changed.fire()
    }, REFRESH_MS)
  }
}
