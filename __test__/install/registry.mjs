// As much of an npm registry, on loopback, as `npm publish`, `npm view` and `npm install` need.

import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

export async function startRegistry() {
  const packages = new Map()
  const tarballs = new Map()
  const published = []

  async function answer(request) {
    const [name, file] = decodeURIComponent(request.url.slice(1)).split('/-/')
    if (request.method !== 'PUT') return file ? tarballs.get(file) : packages.get(name)

    const { _attachments, ...description } = await json(request)
    for (const [key, { data }] of Object.entries(_attachments)) tarballs.set(key, Buffer.from(data, 'base64'))
    packages.set(name, JSON.stringify(description))
    published.push(name)
    return '{}'
  }

  const server = createServer(async (request, response) => {
    const body = await answer(request)
    response.writeHead(body === undefined ? 404 : 200).end(body ?? '{}')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const address = `//127.0.0.1:${server.address().port}/`
  return {
    /** The names, in the order in which they arrived. */
    published,
    npmrc: `registry=http:${address}\n${address}:_authToken=unused\n`,
    close: () => server.close(),
  }
}
