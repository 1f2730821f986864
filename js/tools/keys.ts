/** Turns a model's text and key names into what a keyboard would send, one read at a time. */

import { SupervisorError } from '../errors'

export interface KeyboardModes {
  isAlternate: boolean
  hasApplicationKeys: boolean
  hasBracketedPaste: boolean
}

const ESC = '\x1b'
/** The last letter of each key that has two forms. */
const CURSOR_KEYS: Record<string, string> = { up: 'A', down: 'B', right: 'C', left: 'D', home: 'H', end: 'F' }
const NAMED: [names: string, sent: string][] = [
  ['enter return', '\r'],
  ['tab', '\t'],
  ['btab', `${ESC}[Z`],
  ['space', ' '],
  ['escape esc', ESC],
  ['bspace backspace', '\x7f'],
  ['ic insert', `${ESC}[2~`],
  ['dc delete', `${ESC}[3~`],
  ['ppage pageup pgup', `${ESC}[5~`],
  ['npage pagedown pgdn', `${ESC}[6~`],
  ...[...'PQRS'].map((letter, index): [string, string] => [`f${index + 1}`, `${ESC}O${letter}`]),
  ...[15, 17, 18, 19, 20, 21, 23, 24].map((code, index): [string, string] => [`f${index + 5}`, `${ESC}[${code}~`]),
]
/** A key's own sequence, a control character, or a run of text. */
const PIECE = new RegExp(`${ESC}(?:\\[[0-9;]*[A-Za-z~]|O[A-Z])|\\r?\\n|\\p{Cc}|\\P{Cc}+`, 'gu')

/** Takes tmux's names, and the usual others such as `Ctrl+C` and `ArrowDown`. */
export function encodeKeys(names: string, modes: KeyboardModes): string[] {
  return (names.match(/\S+/g) ?? []).map((name) => encodeKey(name, modes))
}

function encodeKey(name: string, modes: KeyboardModes): string {
  if ([...name].length === 1) return name
  const [, modifier = '', rest = name] = /^(\^|(?:c|ctrl|m|alt|meta|s|shift)[-+])(.+)$/i.exec(name) ?? []
  const key = rest.toLowerCase().replace(/^arrow/, '')
  const kind = modifier === '^' ? 'c' : modifier.charAt(0).toLowerCase().replace('a', 'm')
  const letter = Object.hasOwn(CURSOR_KEYS, key) ? CURSOR_KEYS[key] : undefined
  if (letter !== undefined) {
    if (kind !== '') return `${ESC}[1;${{ s: 2, m: 3 }[kind] ?? 5}${letter}`
    return `${ESC}${modes.hasApplicationKeys ? 'O' : '['}${letter}`
  }
  if (kind === 'm') return ESC + encodeKey(rest, modes)
  if (kind === 's' && key === 'tab') return `${ESC}[Z`
  if (kind === 'c' && /^([@-_a-z]|space)$/.test(key))
    return String.fromCharCode(key === 'space' ? 0 : key.charCodeAt(0) & 0x1f)
  const sent = kind === '' ? NAMED.find(([known]) => known.split(' ').includes(key))?.[1] : undefined
  if (sent !== undefined) return sent
  const help =
    'Use names such as Enter, Tab, Escape, Space, BSpace, Up, PageDown, F1, C-c or M-x, and put words in text.'
  throw new SupervisorError(`Nothing was typed: ${JSON.stringify(name)} is not a key. ${help}`, {
    code: 'INVALID_ARGUMENT',
  })
}

/** Indented lines are pasted, because a REPL would indent them again if they were typed. */
export function encodeText(text: string, modes: KeyboardModes): string[] {
  const isBlock = /\n[ \t]/.test(text) && !/[^\P{Cc}\r\n\t]/u.test(text)
  if (isBlock && modes.hasBracketedPaste && !modes.isAlternate) {
    const lines = text.trimEnd().split(/\r?\n/)
    const submits = /\n[ \t]*$/.test(text)
    // An empty line ends an indented block.
    if (submits && /^[ \t]/.test(lines.at(-1) ?? '')) lines.push('')
    return [`${ESC}[200~${lines.join('\r')}${ESC}[201~`, ...(submits ? ['\r'] : [])]
  }
  return (text.match(PIECE) ?? []).map((piece) => {
    if (piece.endsWith('\n')) return '\r'
    const isCursorKey = piece.length === 3 && piece.startsWith(ESC) && 'ABCDHF'.includes(piece.charAt(2))
    return isCursorKey ? `${ESC}${modes.hasApplicationKeys ? 'O' : '['}${piece.charAt(2)}` : piece
  })
}
