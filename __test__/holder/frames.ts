// The holder's frames, written from docs/internals/holder.md and not with the code under test.

export function encode(message, payload = Buffer.alloc(0)) {
  const json = Buffer.from(JSON.stringify(message))
  const header = Buffer.alloc(8)
  header.writeUInt32LE(json.length, 0)
  header.writeUInt32LE(payload.length, 4)
  return Buffer.concat([header, json, payload])
}

/** The whole frames at the start of `bytes`. */
export function decode(bytes) {
  const frames = []
  for (let start = 0; start + 8 <= bytes.length; ) {
    const payloadStart = start + 8 + bytes.readUInt32LE(start)
    const end = payloadStart + bytes.readUInt32LE(start + 4)
    if (end > bytes.length) break
    const message = JSON.parse(bytes.toString('utf8', start + 8, payloadStart))
    frames.push({ message, payload: bytes.subarray(payloadStart, end), bytes: bytes.subarray(start, end) })
    start = end
  }
  return frames
}

/** The messages that have come so far, as a list that grows. */
export function messagesOf(socket, onMessage?) {
  const messages = []
  let received = Buffer.alloc(0)
  socket.on('error', () => {})
  socket.on('data', (bytes) => {
    received = Buffer.concat([received, bytes])
    for (const { message } of decode(received).slice(messages.length)) {
      messages.push(message)
      onMessage?.(message)
    }
  })
  return messages
}
