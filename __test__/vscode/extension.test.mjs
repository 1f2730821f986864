// Drives the example extension in a real extension host. Run by `npm run test:vscode`, on Linux.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { openEditor, TIMEOUT_MS } from './editor.mjs'

const SCREENSHOT = fileURLToPath(new URL('../../target/vscode.png', import.meta.url))
const LAST_STEP = SCREENSHOT.replace(/\.png$/, '-last-step.png')

const FILES = {
  'check.sh': 'echo "3 tests passed, profile: $FROM_PROFILE"\n',
  'watch.sh': 'echo "watching as pid $$"\nexec sleep 600\n',
  'serve.sh': `# The daemon forks twice, leaves the session and ignores SIGTERM.
(setsid sh -c '
  trap "" TERM HUP
  echo "daemon is pid $$"
  exec sleep 600 >/dev/null 2>&1
' &)
exec sleep 600
`,
  'server.js': `let greeting = 'hello'
const server = require('node:http').createServer((_, response) => response.end(greeting))
server.listen(0, '127.0.0.1', () => {
  console.log('\\x1b[32mServing\\x1b[0m as pid ' + process.pid)
  const lines = require('node:readline').createInterface(process.stdin, process.stdout)
  lines.setPrompt('New greeting: ')
  lines.on('line', (line) => {
    greeting = line
    console.log('Now saying "' + line + '", at ' + process.stdout.columns + ' columns')
    lines.prompt()
  })
  lines.prompt()
})
setTimeout(process.exit, 600_000)
`,
}

async function until(condition, what) {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await condition()); await sleep(50)) {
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

  async function run(command, name = 'Run a Command') {
    await page.getByRole('button', { name: /^Supervised Tasks Section/ }).hover()
    await page
      .getByRole('toolbar', { name: /^Supervised Tasks/ })
      .getByRole('button', { name })
      .click()
    await page.getByPlaceholder('npm test').fill(command)
    await page.keyboard.press('Enter')
  }

  /** A click is lost if the view is redrawn between its press and its release. */
  async function stop(command) {
    const button = row(command).getByRole('button', { name: 'Stop' })
    await until(async () => {
      await row(command).hover()
      await button.click({ timeout: 2000 }).catch(() => {})
      return row(command).filter({ hasText: 'killed' }).isVisible()
    }, `${command} is killed`)
  }

  /** Leaves the command selected in the palette. */
  async function findCommand(name) {
    await page.keyboard.press('F1')
    await page.keyboard.type(name)
    await page.getByRole('option', { name }).first().waitFor()
  }

  async function step(name, action) {
    await t.test(name, () => action().finally(() => page.screenshot({ path: LAST_STEP })))
  }

  await step('runs a command and shows its output', async () => {
    await page.getByRole('treeitem', { name: 'server.js' }).click()
    await page.getByRole('button', { name: 'Explorer Section: project' }).click()
    await page.getByRole('button', { name: /^Supervised Tasks Section/ }).click()
    await run('sh check.sh')
    await shows('sh check.sh', 'completed')
    await row('3 tests passed, profile: yes').waitFor()
  })

  await step('stops a running task', async () => {
    await run('sh watch.sh')
    await shows('sh watch.sh', 'running')
    const pid = await pidIn('watching as')
    assert.ok(await find(pid))

    await stop('sh watch.sh')
    assert.equal(await find(pid), undefined)
  })

  let daemon
  await step('leaves no daemon and no hung language server behind when the extension host is killed', async () => {
    await run('sh serve.sh')
    daemon = await pidIn('daemon is')
    const parentOf = async (pid) => find((await find(pid)).parentPid)
    await until(async () => /taskwarden-keeper/.test((await parentOf(daemon)).command), 'the daemon is an orphan')
    const host = await parentOf((await parentOf(daemon)).pid)
    assert.match(host.command, /--type=extensionHost/)

    const languageServer = await pidIn('Initialized as')
    process.kill(languageServer, 'SIGSTOP')

    process.kill(host.pid, 'SIGKILL')
    await until(async () => !(await find(languageServer)), 'the language server is gone')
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

  const terminal = page.locator('.terminal-wrapper.active .xterm-rows')
  const screenShows = (text) => terminal.filter({ hasText: text }).waitFor()
  const answer = async () => (await fetch(`http://127.0.0.1:${port}/`, { headers: { connection: 'close' } })).text()
  let port, server
  /** Types a line, and gives the width that the server then reports. */
  async function type(line) {
    await page.locator('.terminal-wrapper.active .xterm').click()
    await page.keyboard.type(`${line}\n`)
    await screenShows(`Now saying "${line}"`)
    return Number(new RegExp(`"${line}",\\sat\\s(\\d+)`).exec(await terminal.textContent())[1])
  }

  await step('shows a server in a terminal tab, with its port, and takes keys and a new size', async () => {
    await run('node server.js', 'Start a Server')
    await screenShows('New greeting:')
    port = /port (\d+)/.exec(await row('node server.js').filter({ hasText: 'port' }).textContent())[1]
    server = await pidIn('Serving as')
    const narrow = await type('first')
    assert.equal(await answer(), 'first')

    await page.setViewportSize({ width: 1100, height: 520 })
    let attempts = 0
    await until(async () => (await type(`wider ${++attempts}`)) > narrow, 'the server has the new width')
    await type('before the reload')
  })

  await step('finds the server still answering after a reload, with its terminal redrawn', async () => {
    await findCommand('Developer: Reload Window')
    await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')])
    await screenShows('Now saying "before the reload"')
    await shows('node server.js', `running, port ${port}`)
    assert.equal(await answer(), 'before the reload')
    await type('after the reload')
    assert.equal(await answer(), 'after the reload')
    await row('Now saying "after the reload"').waitFor()
    await page.screenshot({ path: SCREENSHOT })
  })

  await step('stops that server', async () => {
    await stop('node server.js')
    await screenShows('The task has ended: killed')
    assert.throws(() => process.kill(server, 0), { code: 'ESRCH' })
    await assert.rejects(answer())
  })

  async function runAsModel(command) {
    await findCommand('Run as a Model')
    await page.keyboard.press('Enter')
    await page.getByPlaceholder("The model's command").fill(command)
    await page.keyboard.press('Enter')
    const question = page.getByRole('dialog').filter({ hasText: 'Run this command?' }).filter({ hasText: command })
    await question.getByRole('button', { name: 'Yes' }).click()
  }
  const answers = (text) => page.locator('.notification-toast').filter({ hasText: text }).waitFor()

  await step("runs a model's commands through vscode.lm, each with the user's consent, in one shell", async () => {
    await runAsModel('total=$((6 * 7)); echo "profile: $FROM_PROFILE"')
    await answers('profile: yes')
    await runAsModel('echo "total: $total"')
    await answers('total: 42')
  })
})
