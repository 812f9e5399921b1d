// A host that comes up and then falls silent: "in-a-request", or "in-a-turn" that it has accepted.
import { createServer } from "node:http"

const [, , manner, port] = process.argv

createServer(({ url }, reply) => {
  const isSilent = manner === "in-a-request" ? url !== "/global/health" : url.endsWith("/message")
  if (isSilent) console.error(`silent ${manner}`)
  else reply.end(JSON.stringify({ id: "session" }))
}).listen(port, "127.0.0.1")
