// A gateway that does as little as one can: node gateway.mjs PORT. It prints the port that it got.
import { createServer } from "node:http"

function decide(body) {
  try {
    const { tool_name, tool_input } = JSON.parse(body)
    return tool_name && !tool_input.command?.includes("deploy") ? "allow" : "deny"
  } catch {
    return "deny"
  }
}

const server = createServer((request, response) => {
  const chunks = []
  request.on("data", (chunk) => chunks.push(chunk))
  request.on("end", () => response.end(`{"decision":"${decide(Buffer.concat(chunks).toString())}"}`))
})
server.listen(Number(process.argv[2]), "127.0.0.1", () => console.log(server.address().port))
