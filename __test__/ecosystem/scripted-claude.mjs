// Speaks as much of Claude Code's protocol as one query needs, and leaves a daemon behind.

import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'

spawn('sleep', ['100'], { detached: true, stdio: 'ignore' }).unref()
for await (const line of createInterface({ input: process.stdin })) {
  const { type, request_id, message } = JSON.parse(line)
  const answer =
    type === 'control_request'
      ? { type: 'control_response', response: { subtype: 'success', request_id, response: {} } }
      : { type: 'result', subtype: 'success', is_error: false, result: `Heard ${message.content[0].text}` }
  console.log(JSON.stringify(answer))
}
