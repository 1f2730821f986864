// Draws panels of horizontal bars, two abreast. A panel is `{ title, bars: [name, milliseconds][] }`.

import { figure } from './harness.mjs'

const PANEL = { width: 420, height: 120 }
const BAR = { left: 110, longest: 230, height: 16, pitch: 22 }

function drawPanel({ title, bars }, index) {
  const most = Math.max(...bars.map(([, ms]) => ms))
  const drawBar = ([name, ms], row) => {
    const [y, width] = [36 + row * BAR.pitch, Math.max(1, Math.round((ms / most) * BAR.longest))]
    return `
    <text x="${BAR.left - 8}" y="${y + 12}" text-anchor="end">${name}</text>
    <rect x="${BAR.left}" y="${y}" width="${width}" height="${BAR.height}" fill="${name === 'taskwarden' ? '#0969da' : '#afb8c1'}"/>
    <text x="${BAR.left + width + 6}" y="${y + 12}">${figure(ms, 'ms')}</text>`
  }
  return `
  <g transform="translate(${(index % 2) * PANEL.width} ${(index >> 1) * PANEL.height})">
    <text x="14" y="24" font-weight="bold">${title}</text>${bars.map(drawBar).join('')}
  </g>`
}

export function drawChart(panels) {
  const size = `width="${2 * PANEL.width}" height="${Math.ceil(panels.length / 2) * PANEL.height}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#1f2328">
  <title>taskwarden beside its peers. Shorter is better.</title>
  <rect ${size} fill="#fff"/>${panels.map(drawPanel).join('')}
</svg>
`
}
