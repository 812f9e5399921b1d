// A private npm registry that wants TOKEN: node registry.mjs TOKEN NAME VERSION...
// It lists the versions in that order, reads each from VERSION.tgz, and prints its port.
import { readFileSync } from "node:fs"
import { createServer } from "node:http"

const [, , token, name, ...versions] = process.argv

const server = createServer((request, response) => {
  if (request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end("{}")
  const file = request.url.split("/").at(-1)
  if (file.endsWith(".tgz")) return response.end(readFileSync(file))
  const manifest = (version) => ({ name, version, dist: { tarball: `http://${request.headers.host}/${name}/-/${version}.tgz` } })
  const listed = Object.fromEntries(versions.map((version) => [version, manifest(version)]))
  response.end(JSON.stringify({ name, "dist-tags": { latest: versions[0] }, versions: listed }))
})
server.listen(0, "127.0.0.1", () => console.log(server.address().port))
