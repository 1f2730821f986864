// Runs inside the extension host.

const assert = require('node:assert/strict')
const { setTimeout: sleep } = require('node:timers/promises')
const vscode = require('vscode')

exports.run = async () => {
  const extension = vscode.extensions.getExtension('taskwarden.taskwarden-example')
  await extension.activate()

  const { uri } = await vscode.workspace.openTextDocument({ language: 'plaintext', content: 'a' })
  const hover = () => vscode.commands.executeCommand('vscode.executeHoverProvider', uri, new vscode.Position(0, 0))
  for (const deadline = Date.now() + 60_000; (await hover()).length === 0; await sleep(100))
    assert.ok(Date.now() < deadline)
  assert.equal((await hover())[0].contents[0].value, 'Line 1')

  const { Supervisor } = require(`${extension.extensionPath}/dist/node_modules/taskwarden`)
  const supervisor = new Supervisor()
  assert.equal((await supervisor.run('echo hello')).output, 'hello\n')
  const { taskId } = await supervisor.spawn(['node', '-e', 'setTimeout(() => {}, 60_000)'], { pty: true })
  assert.equal((await supervisor.stop(taskId)).cleanup, 'confirmed')
  await supervisor.close()
}
