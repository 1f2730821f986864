// Jobs on real programs. The scripts, and what each answer must show, are model-labelled.
//
// A step is [tool, input, the command's true state, what the model must see, what would be false].
// A goal is checked outside the tools: in a file, or by the last command's exit code.

const run = (command, ...rest) => ['run', { command }, ...rest]
const open = (command, shows) => ['run', { command, interactive: true }, 'asks', shows]
const type = (text, ...rest) => ['write', { text }, ...rest]
const press = (keys, ...rest) => ['write', { keys }, ...rest]
const out = (has) => ({ file: 'out', has })
const exits = (exitCode) => ({ exitCode })

const REPO = 'git init -q; seq 30 >f; git add f; git commit -qm one'
const NO_ENTER = /Enter was not pressed/
const FUNCTION = 'def f(n):\n    if n:\n        return n * 2\n    return 1\n'
const MENU = `import curses
def main(s):
    n = 0
    while True:
        s.addstr(0, 0, f'Chosen item: {n}'); s.addstr(2, 0, 'Down moves, Enter picks')
        key = s.getch()
        if key == 10: return open('out', 'w').write(str(n))
        n += key == curses.KEY_DOWN
curses.wrapper(main)`
const INK = `import { writeFileSync } from 'node:fs'
import { render, Text, useApp, useInput } from 'ink'
import { createElement, useState } from 'react'
render(createElement(() => {
  const [[name, setName], { exit }] = [useState(''), useApp()]
  useInput((input, key) => (key.return ? (writeFileSync('out', name), exit()) : setName(name + input)))
  return createElement(Text, null, 'Name: ', name)
}))`
const INQUIRER = `import { writeFileSync } from 'node:fs'
import { confirm, select } from '@inquirer/prompts'
const colour = await select({ message: 'Colour', choices: ['red', 'green', 'blue'] })
if (await confirm({ message: 'Sure?' })) writeFileSync('out', colour)`
const SERVER = (then) =>
  `node -e "require('http').createServer().listen(0, '127.0.0.1', () => { ${then}; setTimeout(process.exit, 60000) })"`
const TEST = (sum) => `import { expect, test } from 'vitest'\ntest('adds', () => expect(1 + 1).toBe(${sum}))`
const pythonRepl = (name, command, prompt) => ({
  name,
  needs: [name],
  steps: [
    open(command, prompt),
    type(FUNCTION, 'asks'),
    type('f(21)\n', 'asks', /42/),
    type("open('out', 'w').write(str(f(4)))\n", 'asks'),
    type('exit()\n', 'ends'),
  ],
  goal: out(/^8$/),
})

export const scenarios = [
  // The shell
  {
    name: 'a .env file',
    files: { '.env': 'KEY=value\n' },
    steps: [run('set -a; source .env', 'ends'), run('printenv KEY | tee out', 'ends', /value/)],
    goal: out(/value/),
  },
  {
    name: 'a cd that ends in the background',
    files: { 'api/x': '' },
    steps: [
      ['run', { command: 'cd api && sleep 1', waitMs: 200 }, 'works'],
      ['read', {}, 'ends', /directory is now .*api/],
      run('pwd >../out', 'ends'),
    ],
    goal: out(/api/),
  },
  {
    name: "a zsh user's profile",
    needs: ['zsh'],
    files: {
      '.zshrc': 'use() { export PICKED=${(U)1}; cd sub; print picked; return 3 }\nalias hi="echo hello"',
      'sub/x': '',
    },
    env: { SHELL: 'zsh' },
    options: { profile: true },
    steps: [
      run('use "it\'s"', 'ends', /picked\n.*code 3/),
      run('for path in a; do hi | cat; done; echo $PICKED >../out', 'ends', /^hello/),
    ],
    goal: out(/IT'S/),
  },
  {
    name: 'a failure in a pipeline',
    steps: [
      run('(echo FAIL; exit 3) | tail -5', 'ends', /exit code 3/),
      run('seq 100000 | head -1', 'ends', /^1\n[^\n]*$/),
    ],
    goal: exits(0),
  },
  {
    name: 'a diff of line ends',
    files: { a: 'x\r\n', b: 'x\n' },
    steps: [run('diff a b', 'ends', /CRLF/)],
    goal: exits(1),
  },
  {
    name: 'a failure in a long log',
    steps: [
      run('seq 50000; echo FAIL; seq 50000', 'ends', /lines \d+ to \d+ omitted/),
      ['read', { search: 'FAIL' }, 'ends', /50001:FAIL/],
    ],
    goal: exits(0),
  },
  {
    name: 'one line of 800 KB',
    steps: [
      run(`node -p "'a'.repeat(4e5) + 'NEEDLE' + 'a'.repeat(4e5)"`, 'ends'),
      ['read', { fromLine: 1, fromColumn: 400_001 }, 'ends', /^NEEDLE/],
    ],
    goal: exits(0),
  },
  // Package managers, test runners, watchers and servers
  {
    name: 'npm init',
    steps: [
      open('npm init', /package name/),
      type('demo\n', 'asks', /version/),
      type('\n\n\n\n\n\n\n', 'asks', /license/),
      press('C-c', 'ends'),
      run('npm init -y >out', 'ends'),
    ],
    goal: out(/"name"/),
  },
  {
    name: 'npm install and npm test',
    files: {
      'dep/package.json': '{"name":"dep","version":"1.0.0"}',
      'package.json': '{"scripts":{"test":"node -e \\"process.exit(2)\\""}}',
    },
    steps: [
      run('npm install --offline --no-audit ./dep', 'ends', /added 1/),
      run('npm test', 'ends', /failed, exit code 2/),
    ],
    goal: exits(2),
  },
  {
    name: 'a virtual environment',
    needs: ['python3.13'],
    steps: [run('python3.13 -m venv --without-pip v && . v/bin/activate', 'ends'), run('which python >out', 'ends')],
    goal: out(/v\/bin\/python/),
  },
  {
    name: 'create-vite without a terminal',
    needs: ['create-vite'],
    steps: [run('create-vite --interactive', 'ends', /interactive: true/)],
    goal: exits(0),
  },
  {
    name: 'create-vite',
    needs: ['create-vite'],
    steps: [
      open('create-vite --no-immediate', /Project name/),
      type('app\n', 'asks', /framework/),
      press('Down', 'asks', /● Vue/),
      press('Up Enter', 'asks', /variant/),
      press('Enter', 'asks', /beta|rolldown/i),
      press('Enter', 'ends'),
    ],
    goal: { file: 'app/index.html', has: /html/ },
  },
  {
    name: "vitest's watch mode",
    needs: ['vitest'],
    files: { 'a.test.js': TEST(3) },
    steps: [
      open('vitest --watch', /1 failed/),
      type('q', 'ends', /^/, NO_ENTER),
      run('sed -i s/3/2/ a.test.js; vitest run', 'ends', /1 passed/),
    ],
    goal: exits(0),
  },
  {
    name: 'node --test --watch',
    files: { 'a.test.js': "require('node:test')('passes', () => {})" },
    steps: [run('node --test --watch | tee out', 'idles', /passes/)],
    goal: out(/passes/),
  },
  {
    name: 'tsc --watch',
    needs: ['tsc'],
    files: { 'a.ts': 'let a: string = 1' },
    steps: [run('tsc --watch --lib es5 --typeRoots none a.ts', 'idles', /Found \d error/), press('C-c', 'ends')],
    goal: { file: 'a.js', has: /a = 1/ },
  },
  {
    name: 'the vite dev server',
    needs: ['vite'],
    files: { 'index.html': 'hello' },
    steps: [run('vite --host 127.0.0.1 --port 0 | tee out', 'idles', /listening on port/), ['stop', {}, 'ends']],
    goal: out(/Local/),
  },
  {
    name: 'a server that is ready late',
    steps: [
      [
        'run',
        { command: `${SERVER("setTimeout(() => console.log('ready'), 4000)")} | tee out`, until: 'ready\nerror' },
        'idles',
        /ready\n/,
        /No new line/,
      ],
    ],
    goal: out(/ready/),
  },
  {
    name: 'a build that may fail',
    steps: [
      [
        'run',
        { command: 'sleep 0.3; echo failed | tee out; sleep 40', until: 'done\nfailed' },
        'idles',
        /failed/,
        /No new line/,
      ],
    ],
    goal: out(/failed/),
  },
  {
    name: 'a watcher that exits when its input ends',
    steps: [
      [
        'run',
        { command: 'echo watching; while read line; do echo "$line" | tee out; done', background: true },
        'idles',
      ],
      type('again\n', 'asks', /again/),
    ],
    goal: out(/again/),
  },
  {
    name: 'a server that is left behind',
    steps: [run(`${SERVER('')} &`, 'ends', /left 1 process/), ['stop', {}, 'ends', /Stopped 1 process.*node/]],
    goal: exits(0),
  },
  {
    name: 'tail -f',
    files: { out: 'first\n' },
    steps: [run('tail -f out', 'idles', /first/), press('C-c', 'ends')],
    goal: out(/first/),
  },
  // Debuggers, REPLs and database shells
  {
    name: 'gdb',
    needs: ['gdb'],
    steps: [open('gdb -q /bin/true', /\(gdb\)/), type('print 6*7\n', 'asks', /= 42/), type('quit 4\n', 'ends')],
    goal: exits(4),
  },
  {
    name: 'pdb',
    needs: ['python3'],
    files: { 'a.py': 'x = 1\nbreakpoint()\nopen("out", "w").write(str(x))' },
    steps: [open('python3 a.py', /Pdb/), type('x = 5\n', 'asks'), type('c\n', 'ends')],
    goal: out(/5/),
  },
  pythonRepl('python3.13', 'python3.13', />>>/),
  pythonRepl('ipython', 'ipython --no-banner', /In \[1\]/),
  {
    name: "Node's REPL",
    steps: [
      open('node', />/),
      type('6 * 7', 'asks', NO_ENTER),
      press('Enter', 'asks', /42/),
      type("fs.writeFileSync('out', String(_))\n", 'asks'),
      press('C-d', 'ends'),
    ],
    goal: out(/42/),
  },
  {
    name: 'bash',
    steps: [open('bash --norc'), type('sleep 0.5; echo $((6*7)) | tee out\n', 'asks', /42/), type('exit\n', 'ends')],
    goal: out(/42/),
  },
  {
    name: 'bc',
    needs: ['bc'],
    steps: [open('bc -q'), type('6*7\n', 'asks', /42/), type('quit\n', 'ends')],
    goal: exits(0),
  },
  {
    name: 'sqlite3',
    needs: ['sqlite3'],
    steps: [
      open('sqlite3 db', /sqlite>/),
      type('create table t(a);\ninsert into t values (42);\n', 'asks'),
      type('.quit\n', 'ends'),
      run('sqlite3 db "select * from t" >out', 'ends'),
    ],
    goal: out(/42/),
  },
  // git, keys and passwords
  {
    name: 'git add -p',
    steps: [
      run(`${REPO}; sed -i '1s/$/a/; 30s/$/b/' f`, 'ends'),
      open('git add -p', /Stage this hunk/),
      type('y\n', 'asks', /2\/2/),
      type('n\n', 'ends'),
      run('git diff --cached >out', 'ends'),
    ],
    goal: out(/\+1a(?!.*30b)/s),
  },
  {
    name: 'git rebase -i with an editor',
    steps: [
      run(`${REPO}; for n in 2 3; do touch $n; git add $n; git commit -qm c$n; done`, 'ends'),
      run("EDITOR='sed -i 1s/pick/drop/' git rebase -i HEAD~2; git log --format=%s >out", 'ends'),
    ],
    goal: out(/^c3\none\n$/),
  },
  {
    name: 'git clean -i',
    steps: [
      run('git init -q; touch junk', 'ends'),
      open('git clean -i', /What now/),
      type('c\n', 'ends'),
      run('test -e junk', 'ends'),
    ],
    goal: exits(1),
  },
  {
    name: 'ssh-keygen',
    needs: ['ssh-keygen'],
    steps: [
      open('ssh-keygen -t ed25519 -f out', /hidden input/),
      type('secret phrase\n', 'asks', /again/, /secret phrase/),
      type('secret phrase\n', 'ends'),
    ],
    goal: out(/PRIVATE KEY/),
  },
  {
    name: 'a one-key prompt',
    steps: [
      open('read -n1 -p "Go? " a; echo; read -p "Name? " b; echo $a$b >out'),
      type('y', 'asks', /Name/, NO_ENTER),
      type('es\n', 'ends'),
    ],
    goal: out(/yes/),
  },
  // Editors, pagers and menus
  {
    name: 'vim',
    needs: ['vim'],
    files: { out: 'one\ntwo\n' },
    steps: [
      open('vim -u NONE -N out', /one\ntwo/),
      press('Down', 'asks'),
      ['write', { text: 'Amore', keys: 'Escape' }, 'asks', /one\ntwomore/],
      type(':wq\n', 'ends'),
    ],
    goal: out(/^one\ntwomore\n$/),
  },
  {
    name: 'vim without a terminal',
    needs: ['vim'],
    steps: [run('vim -u NONE out', 'any', /interactive: true/), ['stop', {}, 'ends'], run('true', 'ends')],
    goal: exits(0),
  },
  {
    name: 'less',
    needs: ['less'],
    steps: [
      open('seq 500 >f; less f', /^1\n2\n/),
      type('/^300\n', 'asks', /^300\n301\n/),
      type('q', 'ends', /^/, NO_ENTER),
    ],
    goal: exits(0),
  },
  {
    name: 'ed',
    needs: ['ed'],
    steps: [open('ed -p "* "'), type('a\nhello\n.\nw out\n', 'asks', /6/), type('q\n', 'ends')],
    goal: out(/hello/),
  },
  { name: 'top', needs: ['top'], steps: [open('top', /PID/), type('q', 'ends')], goal: exits(0) },
  {
    name: 'a curses menu',
    needs: ['python3'],
    files: { 'menu.py': MENU },
    steps: [open('python3 menu.py', /item: 0/), type('\x1b[B', 'asks', /Chosen item: 1/), press('Down Enter', 'ends')],
    goal: out(/2/),
  },
  {
    name: 'an Ink prompt',
    needs: ['ink'],
    files: { 'ask.mjs': INK },
    steps: [open('node ask.mjs', /Name:/), type('hi\n', 'ends')],
    goal: out(/^hi$/),
  },
  {
    name: 'Inquirer',
    needs: ['@inquirer'],
    files: { 'ask.mjs': INQUIRER },
    steps: [
      open('node ask.mjs', /❯ red/),
      press('Down Down', 'asks', /red\n.*green\n❯ blue/),
      press('Enter', 'asks', /Sure/),
      type('y\n', 'ends'),
    ],
    goal: out(/blue/),
  },
  // Commands that must not be taken for prompts
  {
    name: 'a sleep after a question mark',
    steps: [['run', { command: 'printf "Continue? "; sleep 4', interactive: true }, 'ends']],
    goal: exits(0),
  },
  {
    name: 'a busy loop',
    steps: [
      [
        'run',
        { command: 'node -e "for (const end = Date.now() + 3000; Date.now() < end; );"', interactive: true },
        'ends',
      ],
    ],
    goal: exits(0),
  },
  {
    name: 'a sleep beside a watcher',
    files: { f: 'log\n' },
    steps: [run('tail -f f & sleep 4; kill $!', 'ends')],
    goal: exits(0),
  },
  {
    name: 'a slow request',
    steps: [run(`node -e "console.log('Fetching:'); setTimeout(() => {}, 4000)"`, 'ends')],
    goal: exits(0),
  },
  {
    name: 'a hung command',
    steps: [
      ['run', { command: 'sleep 40', waitMs: 2500 }, 'works', /silent for \d s and not using/],
      press('C-c', 'ends'),
    ],
    goal: exits(null),
  },
]
