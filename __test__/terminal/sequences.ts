// Output to play on a terminal: given bytes, or seeded runs of the sequences that ordinary programs write.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tempDir } from '../helpers'

/** A command that writes exactly these parts to its terminal, and waits for a line feed between them. */
export function playing(...parts) {
  const dir = tempDir()
  parts.forEach((part, index) => writeFileSync(join(dir, String(index)), part))
  const script = parts.map((_, index) => `cat "$0/${index}"`).join('; read _; ')
  return ['sh', '-c', `stty raw -echo; ${script}`, dir]
}

/** Gives a function from `n` to a number below `n`. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  return (n) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return Math.floor((state / 2 ** 32) * n)
  }
}

const WORDS = ['a', 'to', 'the ', 'build', ' ', 'a rather long line of words', 'é', 'ж', '─', '漢', '漢字かな', '🙂']
const MARKED = ['e\u0301', 'a\u0323\u0308', 'か\u3099', 'ที่', '⚠\ufe0f']
const STYLES = ['', '0', '1', '2', '3', '4', '4:3', '5', '7', '8', '9', '22', '23', '24', '27', '39', '49', '53']
const COLOURS = ['31', '1;32', '44', '97', '103', '38;5;208', '48;5;17', '38;2;1;2;3', '48:2::9:8:7', '58;5;1']
const MODES = ['4', '?1', '?25', '?47', '?1000', '?1004', '?1047', '?1048', '?1049', '?2004']

export function randomOutput(random, { cols, rows }, length) {
  const pick = (choices) => choices[random(choices.length)]
  const count = () => pick(['', '0', '1', '2', '3', String(random(cols + 3))])
  const [row, col] = [() => random(rows + 2), () => random(cols + 2)]
  const kinds = [
    [24, () => pick(WORDS)],
    [4, () => pick(MARKED)],
    [8, () => '\r\n'],
    [8, () => pick(['\r', '\n', '\b', '\t', '\x07', '\v'])],
    [5, () => `\x1b[${pick([...STYLES, ...COLOURS])}m`],
    [6, () => `\x1b[${count()}${pick('ABCDEFGZIade`')}`],
    [4, () => `\x1b[${row()};${col()}${pick('Hf')}`],
    [3, () => `\x1b[${pick(['', '0', '1', '2'])}K`],
    [1, () => `\x1b[${pick(['', '0', '1', '2', '3'])}J`],
    [4, () => `\x1b[${count()}${pick('@PXLMST')}`],
    [1, () => `\x1b[${count()}${pick([' @', ' A', "'}", "'~"])}`],
    [1, () => `-\x1b[${count()}b`],
    [3, () => `\x1b${pick(['7', '8', 'D', 'E', 'M', '[s', '[u', '=', '>'])}`],
    [1, () => pick([`\x1b[${row()};${row()}r`, '\x1b[r'])],
    [2, () => `\x1b[${pick(MODES)}${pick('hl')}`],
    [1, () => pick(['\x1b(0lqqk x\x1b(B', '\x1b)0\x0emqj\x0f'])],
    // These modes stay on only briefly, because xterm.js has faults in them: in the first it adds the top
    // margin to a relative move, and in the second it can leave half of a wide character.
    [
      1,
      () => pick([`\x1b[?6h\x1b[${row()};${col()}Hin\x1b[?6l`, '\r\x1b[2K\x1b[?7lcut off at the right edge\x1b[?7h']),
    ],
    [1, () => pick(['\x1b]0;title\x07', '\x1b[22;0t', '\x1b[?2026h\x1b[?2026l', '\x1b[>4;2m', '\x1b[2 q'])],
    [1, () => pick([`\x1b[${1 + random(cols)}G\x1bH`, '\x1b[g', '\x1b[3g', '\x1b[!p', '\x1bc', '\r'])],
  ].flatMap(([weight, make]) => Array(weight).fill(make))
  return Array.from({ length }, () => pick(kinds)())
}
