// Drives the example extension in a real extension host. Run by `npm run test:vscode`, on Linux.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { openEditor, PATIENCE_MS } from './editor.mjs'

const SCREENSHOT = fileURLToPath(new URL('../../target/vscode.png', import.meta.url))

const FILES = {
  'check.sh': 'echo "3 tests passed"\n',
  'watch.sh': 'echo "watching as pid $$"\nexec sleep 600\n',
  'serve.sh': `# The daemon forks twice, leaves the session and ignores SIGTERM.
(setsid sh -c '
  trap "" TERM HUP
  echo "daemon is pid $$"
  exec sleep 600 >/dev/null 2>&1
' &)
exec sleep 600
`,
}

async function until(condition, what) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await condition()); await sleep(50)) {
    assert.ok(Date.now() < deadline, `Gave up waiting until ${what}`)
  }
}

test('the example extension', async (t) => {
  const { page, processes } = await openEditor(FILES, (close) => t.after(close))

  const view = page.getByRole('tree', { name: 'Supervised Tasks' })
  const row = (text) => view.getByRole('treeitem').filter({ hasText: text })
  const shows = (command, status) => row(command).filter({ hasText: status }).waitFor()
  const pidIn = async (text) => Number(/pid (\d+)/.exec(await row(text).textContent())[1])
  const find = async (pid) => (await processes()).find((entry) => entry.pid === pid)

  async function run(command) {
    await page.getByRole('button', { name: /^Supervised Tasks Section/ }).hover()
    await page
      .getByRole('toolbar', { name: /^Supervised Tasks/ })
      .getByRole('button', { name: 'Run a Command' })
      .click()
    await page.getByPlaceholder('npm test').fill(command)
    await page.keyboard.press('Enter')
  }

  async function step(name, action) {
    await t.test(name, () => action().finally(() => page.screenshot({ path: SCREENSHOT })))
  }

  await step('runs a command and shows its output', async () => {
    await page.getByRole('treeitem', { name: 'serve.sh' }).click()
    await page.getByRole('button', { name: 'Explorer Section: project' }).click()
    await page.getByRole('button', { name: /^Supervised Tasks Section/ }).click()
    await run('sh check.sh')
    await shows('sh check.sh', 'completed')
    await row('3 tests passed').waitFor()
  })

  await step('stops a running task', async () => {
    await run('sh watch.sh')
    await shows('sh watch.sh', 'running')
    const pid = await pidIn('watching as')
    assert.ok(await find(pid))

    await row('sh watch.sh').hover()
    await row('sh watch.sh').getByRole('button', { name: 'Stop' }).click()
    await shows('sh watch.sh', 'killed')
    assert.equal(await find(pid), undefined)
  })

  let daemon
  await step('leaves no daemon behind when the extension host is killed', async () => {
    await run('sh serve.sh')
    daemon = await pidIn('daemon is')
    const parentOf = async (pid) => find((await find(pid)).parentPid)
    await until(async () => /taskwarden-keeper/.test((await parentOf(daemon)).command), 'the daemon is an orphan')
    const host = await parentOf((await parentOf(daemon)).pid)
    assert.match(host.command, /--type=extensionHost/)

    process.kill(host.pid, 'SIGKILL')
    await until(async () => (await find(daemon)) === undefined, 'the daemon is gone')
    assert.throws(() => process.kill(daemon, 0), { code: 'ESRCH' })
  })

  await step('shows that task as lost after a reload, with its output', async () => {
    await page.reload()
    await shows('sh serve.sh', 'lost')
    await row(`daemon is pid ${daemon}`).waitFor()
    await shows('sh watch.sh', 'killed')
    await shows('sh check.sh', 'completed')
  })
})
