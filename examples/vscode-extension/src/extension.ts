import { Supervisor } from 'taskwarden'
import * as vscode from 'vscode'
import { type TaskRow, TaskTree } from './task-tree'

let running: Supervisor | undefined

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const supervisor = new Supervisor({ stateDir: (context.storageUri ?? context.globalStorageUri).fsPath })
  running = supervisor
  supervisor.on('warning', (error) => void vscode.window.showWarningMessage(error.message))

  // What was running when an earlier extension host died becomes `lost`, and keeps its output.
  await supervisor.loadFromDisk()
  await supervisor.reconcile()

  const tree = new TaskTree(supervisor)
  context.subscriptions.push(
    tree,
    vscode.window.registerTreeDataProvider('taskwarden.tasks', tree),
    vscode.commands.registerCommand('taskwarden.run', () => askAndRun(supervisor)),
    vscode.commands.registerCommand('taskwarden.stop', (row: TaskRow) => supervisor.stopByUser(row.taskId)),
  )
}

/** VS Code allows about five seconds. If it never calls this, the tasks are stopped all the same. */
export async function deactivate(): Promise<void> {
  await running?.close({ budgetMs: 3000 })
}

async function askAndRun(supervisor: Supervisor): Promise<void> {
  const command = await vscode.window.showInputBox({ title: 'Run a Command', placeHolder: 'npm test' })
  if (!command) return
  await supervisor.spawn(command, { description: command, cwd: vscode.workspace.workspaceFolders?.[0]?.uri.fsPath })
  await vscode.commands.executeCommand('taskwarden.tasks.focus')
}
