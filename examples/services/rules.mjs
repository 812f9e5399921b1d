// Decides a call as OpenCode does: by the last rule that matches. gateway.mjs and hook.mjs share it.

import { readFileSync } from "node:fs"

/** @typedef {"allow" | "ask" | "deny"} Effect */
/** @typedef {{ action: RegExp, resource: RegExp, effect: Effect }} Rule */

/** @param {string} text */
const withSlashes = (text) => text.replaceAll("\\", "/")

/** @param {string} pattern A final ` *` also matches the bare command. */
function compile(pattern) {
  const escaped = withSlashes(pattern).replace(/[$()+.[\]^{|}]/g, "\\$&")
  const source = escaped.replaceAll("?", ".").replaceAll("*", ".*").replace(/ \.\*$/, "( .*)?")
  return new RegExp(`^${source}$`, "su")
}

/**
 * @param {string} file
 * @returns {Rule[]}
 */
export function readRules(file) {
  /** @type {{ rules: { action: string, resource: string, effect: Effect }[] }} */
  const { rules } = JSON.parse(readFileSync(file, "utf8"))
  return rules.map(({ action, resource, effect }) => ({ action: compile(action), resource: compile(resource), effect }))
}

/** @param {string} line Cuts it wherever a command may start or end, even within quotes. That errs toward stopping it. */
function commandsIn(line) {
  const parts = line.split(/[;&|(){`\n]/).map((part) => part.trim().replace(/^((if|then|elif|else|while|until|do|!) )+/, ""))
  return parts.filter((part) => part !== "")
}

/** @type {(rules: Rule[], tool: string, resource: string) => Effect} */
export function decide(rules, tool, resource) {
  const effects = (tool === "bash" ? commandsIn(resource) : [resource]).map(
    (part) => rules.findLast((rule) => rule.action.test(tool) && rule.resource.test(withSlashes(part)))?.effect,
  )
  return effects.includes("deny") ? "deny" : effects.includes("ask") ? "ask" : "allow"
}
