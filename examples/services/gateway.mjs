// An ACP gateway: permcheck check gateway -- node gateway.mjs {policy} {port} {token}

import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { decide, readRules } from "./rules.mjs"

const [, , policy, port, token] = process.argv
const rules = readRules(policy)

/** @type {Map<string, string>} */
const MAIN_ARGUMENT = new Map(Object.entries({ bash: "command", read: "filePath", edit: "filePath", webfetch: "url" }))

/**
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<[status: number, body: object]>}
 */
async function answer(request) {
  if (request.headers.authorization !== `Bearer ${token}`) return [401, {}]
  const { tool_name: tool, tool_input: input } = /** @type {any} */ (await json(request))
  if (request.url === "/govern/tool-output") return [200, {}]
  if (typeof tool !== "string") return [400, {}]
  const argument = MAIN_ARGUMENT.get(tool)
  return [200, { decision: decide(rules, tool, argument ? input[argument] : "*") }]
}

createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(() => /** @type {const} */ ([400, {}]))
  response.writeHead(status).end(JSON.stringify(body))
}).listen(Number(port), "127.0.0.1")
