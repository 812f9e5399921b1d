// An evaluator of the deny-first dialect with one mistake, named by its argument. With none it is right.
import { posix } from "node:path"
import { createInterface } from "node:readline"

const mistake = process.argv[2]
const is = (name) => mistake === name

function fits(pattern, value, isPath) {
  const star = (isPath && !is("star-crosses-folders")) || is("command-star-stops-at-slash") ? "[^/]*" : ".*"
  const pieces = { "**/": is("globstar-needs-a-folder") ? ".*/" : "(?:.*/)?", "**": ".*", "*": star }
  const source = pattern.replace(/\*\*\/|\*\*|[^\w /-]/g, (piece) => pieces[piece] ?? `\\${piece}`)
  const anyFolder = isPath && !pattern.includes("/") && !is("bare-pattern-at-top-only") ? "(?:.*/)?" : ""
  return new RegExp(`^${anyFolder}${source}${is("matches-a-prefix") ? "" : "$"}`, is("ignores-case") ? "is" : "s").test(value)
}

function decide(config, agent, tool, args) {
  const { allowedTools, deniedTools } = config.agents?.[agent]?.constraints ?? {}
  if (deniedTools?.includes(tool) && !(is("allowed-tools-win") && allowedTools?.includes(tool))) return "deny"
  if (allowedTools && !allowedTools.includes(tool) && !is("ignores-allowed-tools")) return "deny"

  const governs = (rule) => {
    if (!rule.mcpServer) return rule.tool === tool || (is("write-covers-edit") && rule.tool === "write" && tool === "edit")
    if (!rule.tools || is("ignores-mcp-tools")) return tool.startsWith(`${rule.mcpServer}_`)
    return rule.tools.some((name) => `${rule.mcpServer}_${name}` === tool)
  }
  const rules = config.permissions.filter(governs)
  const path = args.filePath ?? args.path
  const value = path ? posix.normalize(path) : (Object.values(args)[0] ?? "")
  if (rules.length === 0) {
    const isRoute = (route) => route.targetAgent === value && (route.sourceAgent === agent || is("routes-from-anyone"))
    const isRouted = tool === "task" && config.agentRouting?.delegationRules.some(isRoute)
    return isRouted || is("allows-by-default") || ["read", "grep", "glob"].includes(tool) ? "allow" : "deny"
  }
  const matches = (key) => rules.some((rule) => rule[key]?.some((pattern) => fits(pattern, value, Boolean(path))))
  const needsApproval = rules.some((rule) => (is("always-is-no-gate") ? rule.requireApproval === true : rule.requireApproval))
  if (needsApproval && is("gate-first")) return "ask"
  if (matches("deny") && !(is("allow-wins") && matches("allow"))) return "deny"
  const hasAllowList = rules.some((rule) => rule.allow) || is("needs-an-allow-list")
  if (hasAllowList && !matches("allow") && !is("unlisted-is-allowed")) return "deny"
  return needsApproval ? "ask" : "allow"
}

function outcome(config, { tool, args, agent = "default", via, reply }) {
  const isDelegated = !via || decide(config, agent, "task", { via }) !== "deny"
  const effect = isDelegated ? decide(config, via && !is("parent-scope") ? via : agent, tool, args) : "deny"
  const ran = effect === "allow" || (effect === "ask" && reply !== "reject")
  const events = Object.entries({
    "tool.call": true,
    "permission.denied": !ran && !is("logs-no-denial"),
    "permission.approved": ran && effect === "ask",
    "agent.delegation": ran && tool === "task",
    "tool.call.result": ran,
  })
  const isLogged = (event) => config.audit?.enabled && (config.audit.events.includes(event) || is("ignores-event-filter"))
  return { effect, ran, audit: events.filter(([event, happened]) => happened && isLogged(event)).map(([event]) => event) }
}

for await (const line of createInterface({ input: process.stdin })) {
  const { op, id, machine, steps } = JSON.parse(line)
  const hello = { protocol: 1, name: "mutant", version: "1", profile: "deny-first", ops: ["session"] }
  const play = (step) => outcome(JSON.parse(machine.files[`${machine.directory}/opencode.json`]), step)
  console.log(JSON.stringify(op === "hello" ? hello : { id, outcomes: steps.map(play) }))
}
