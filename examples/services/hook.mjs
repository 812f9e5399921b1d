// A Claude Code hook: permcheck check daemon -- node hook.mjs {policy}

import { relative } from "node:path"
import { json } from "node:stream/consumers"
import { decide, readRules } from "./rules.mjs"

/** @type {(request: any) => [action: string, resource: string]} */
function callIn({ tool_name: tool, tool_input: input, cwd }) {
  if (tool === "Bash") return ["bash", input.command]
  if (tool === "WebFetch") return ["webfetch", input.url]
  if (tool === "Read") return ["read", relative(cwd, input.file_path)]
  if (tool === "Edit" || tool === "Write") return ["edit", relative(cwd, input.file_path)]
  if (typeof tool !== "string") throw new Error("the request names no tool")
  return [tool, "*"]
}

try {
  const effect = decide(readRules(process.argv[2]), ...callIn(await json(process.stdin)))
  // An explicit allow would also lift the user's own prompt, so an allowed call gets no answer.
  if (effect !== "allow") {
    const output = { hookEventName: "PreToolUse", permissionDecision: effect, permissionDecisionReason: "The policy says so." }
    console.log(JSON.stringify({ hookSpecificOutput: output }))
  }
} catch (error) {
  // With any other status, the call would run.
  console.error(String(error))
  process.exit(2)
}
