import { setTimeout as sleep } from 'node:timers/promises'
import { Supervisor, type TaskInfo } from 'taskwarden'
import { createShellTools } from 'taskwarden/tools'
import * as vscode from 'vscode'
import { createLanguageClient } from './language-client'
import { registerModelTools } from './model-tools'
import { TaskTerminal } from './task-terminal'
import { type TaskRow, TaskTree } from './task-tree'

/** Long enough for a reload or an update, and short enough that a closed window leaves nothing for long. */
const OUTLIVE_HOST_MS = 60_000
/** The `parentId` of the commands that the user starts, as against a model's. */
const USER = 'user'

let running: Supervisor | undefined

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const supervisor = new Supervisor({ stateDir: (context.storageUri ?? context.globalStorageUri).fsPath })
  running = supervisor
  supervisor.on('warning', (error) => void vscode.window.showWarningMessage(error.message))
  await takeUpTasks(supervisor)

  // An editor that was opened from the desktop lacks the PATH of the user's terminal.
  const user = { cwd: vscode.workspace.workspaceFolders?.[0]?.uri.fsPath, profile: true }
  const [shell, tools] = await Promise.all([
    supervisor.openShell({ ...user, parentId: USER }),
    createShellTools(supervisor, { ...user, parentId: 'model', outliveHostMs: OUTLIVE_HOST_MS }),
  ])

  const tabs = new Map<string, vscode.Terminal>()
  function showTab(task: TaskInfo): void {
    const open = tabs.get(task.taskId)
    const isOpen = open !== undefined && open.exitStatus === undefined
    const options = { name: task.description, pty: new TaskTerminal(supervisor, task), isTransient: true }
    const tab = isOpen ? open : vscode.window.createTerminal(options)
    tabs.set(task.taskId, tab)
    tab.show()
  }

  async function askAndRun(title: string, outliveHostMs: number): Promise<void> {
    const command = await vscode.window.showInputBox({ title, placeHolder: 'npm test' })
    if (command) showTab(await shell.spawn(command, { pty: true, onOutputLimit: 'truncate', outliveHostMs }))
  }

  const tree = new TaskTree(supervisor)
  context.subscriptions.push(
    tree,
    ...registerModelTools(tools),
    vscode.window.registerTreeDataProvider('taskwarden.tasks', tree),
    vscode.commands.registerCommand('taskwarden.run', () => askAndRun('Run a Command', 0)),
    vscode.commands.registerCommand('taskwarden.serve', () => askAndRun('Start a Server', OUTLIVE_HOST_MS)),
    vscode.commands.registerCommand('taskwarden.show', (row: TaskRow) => showTab(row.task)),
    vscode.commands.registerCommand('taskwarden.stop', (row: TaskRow) => supervisor.stopByUser(row.task.taskId)),
  )
  supervisor.list({ parentId: USER }).forEach(showTab)
  await createLanguageClient(supervisor, context.asAbsolutePath('dist/language-server.js')).start()
}

/** VS Code allows about five seconds. If it never calls this, each task is still stopped or kept as it should be. */
export async function deactivate(): Promise<void> {
  await running?.close({ budgetMs: 3000 })
}

/**
 * Takes up the tasks that have outlived an earlier extension host, and marks as `lost` those that went with it.
 * After a reload that host may take a few seconds to close, and until then its tasks are `ownedElsewhere`.
 */
async function takeUpTasks(supervisor: Supervisor): Promise<void> {
  for (let attempt = 0; attempt < 25; attempt++) {
    await supervisor.loadFromDisk()
    await supervisor.reconcile()
    if (!supervisor.list({ state: 'all' }).some((task) => task.ownedElsewhere)) return
    await sleep(200)
  }
}
